"""The Spark engine and reader: the only package that imports pyspark."""

import cloudpickle
import pyspark.serializers

# The copy of cloudpickle inside Spark 3.5 and 4.0 recurses without end on Python 3.14.
if pyspark.__version__.startswith(("3.", "4.0.")):
    vars(pyspark.serializers)["cloudpickle"] = cloudpickle
