"""spark-submit jobs/train.py EVENTS... --to TARGET, with the options of `indicator train`."""

from indicator.cli.spark import spark_main

if __name__ == "__main__":
    spark_main()
