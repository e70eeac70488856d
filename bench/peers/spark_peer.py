import json
import sys

from protocol import serve
from pyspark.sql import SparkSession

builder = SparkSession.builder
for key, value in json.loads(sys.argv[1]).items():
    builder = builder.config(key, value)
spark = builder.getOrCreate()


def pid():
    # The script that starts the JVM becomes it.
    return spark.sparkContext._gateway.proc.pid


def save(url, folder, queryType):
    frame = spark.read.format("hudi").option("hoodie.datasource.query.type", queryType).load(url)
    frame.write.mode("append").parquet(f"file://{folder}")


def compact(url, options):
    spark.sql(f"call run_compaction(op => 'scheduleandexecute', path => '{url}', options => '{options}')").collect()


def sql(statement):
    spark.sql(statement).collect()


serve(pid, save, compact, sql)
spark.stop()
