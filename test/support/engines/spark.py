import sys
from decimal import Context, Decimal, Inexact

from protocol import serve, user_columns
from pyspark.sql import SparkSession, functions

EXACT = Context(prec=38, traps=[Inexact])

jar, time_zone, scratch = sys.argv[1:]
java_options = [
    f"-Duser.timezone={time_zone}",
    f"-Djava.io.tmpdir={scratch}",
    # These only shorten a brief run.
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-Djol.skipHotspotSAAttach=true",
    "-Djol.skipDynamicAttach=true",
]
# No setting here or in `read` changes how a table is read.
spark = (
    SparkSession.builder.master("local[2]")
    .config("spark.jars", jar)
    .config("spark.serializer", "org.apache.spark.serializer.KryoSerializer")
    .config("spark.driver.extraJavaOptions", " ".join(java_options))
    .config("spark.driver.host", "127.0.0.1")
    .config("spark.sql.warehouse.dir", scratch)
    .config("spark.ui.enabled", "false")
    .config("spark.ui.showConsoleProgress", "false")
    .getOrCreate()
)


def start_afresh():
    # Hudi turns this off for the whole session, which would hide what a first read meets.
    spark.conf.unset("spark.sql.parquet.enableVectorizedReader")


def rows_of(frame):
    # A small decimal gains zeros on its way to Python.
    decimals = [field.name for field in frame.schema if field.dataType.typeName() == "decimal"]
    quantum = {name: Decimal(1).scaleb(-frame.schema[name].dataType.scale) for name in decimals}
    rows = [row.asDict(recursive=True) for row in frame.collect()]
    for row in rows:
        for name in decimals:
            row[name] = None if row[name] is None else row[name].quantize(quantum[name], context=EXACT)
    return rows


def read(url, asOf=None, since=None, readOptimized=False, where={}, metaColumns=False):
    start_afresh()
    reader = spark.read.format("hudi")
    if asOf:
        reader = reader.option("as.of.instant", asOf)
    if since:
        reader = reader.option("hoodie.datasource.query.type", "incremental")
        reader = reader.option("hoodie.datasource.read.begin.instanttime", since)
    if readOptimized:
        reader = reader.option("hoodie.datasource.query.type", "read_optimized")
    frame = reader.load(url)
    for column, value in where.items():
        frame = frame.where(functions.col(column) == value)
    names = frame.columns if metaColumns else user_columns(frame.columns)
    # Hudi 1.2 loses the rows of an incremental read that does not select the commit time, in its own tables too.
    extra = ["_hoodie_commit_time"] if since else []
    return [{name: row[name] for name in names} for row in rows_of(frame.select(names + extra))]


def read_parquet(file):
    start_afresh()
    return rows_of(spark.read.parquet(file))


def write(url, sql, options):
    writer = spark.sql(sql).write.format("hudi").option("hoodie.embed.timeline.server", "false")
    writer.options(**options).mode("append").save(url)


serve(read, read_parquet, write)
spark.stop()
