"""Read a log through Spark, by the rules of the local reader."""
