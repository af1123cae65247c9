"""The Spark engine and reader: the only package that imports pyspark."""
