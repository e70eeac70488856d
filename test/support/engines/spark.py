import sys
from decimal import Context, Decimal, Inexact

from protocol import serve, user_columns
from pyspark.sql import SparkSession, functions

EXACT = Context(prec=38, traps=[Inexact])

jar, time_zone, scratch = sys.argv[1:]
java_options = [
    f"-Duser.timezone={time_zone}",
    f"-Djava.io.tmpdir={scratch}",
    f"-Dderby.system.home={scratch}",
    # These only shorten a brief run.
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-Djol.skipHotspotSAAttach=true",
    "-Djol.skipDynamicAttach=true",
]


def session_builder():
    # No setting here or in `read` changes how a table is read.
    return (
        SparkSession.builder.master("local[2]")
        .config("spark.jars", jar)
        .config("spark.serializer", "org.apache.spark.serializer.KryoSerializer")
        .config("spark.driver.extraJavaOptions", " ".join(java_options))
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.sql.warehouse.dir", scratch)
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
    )


spark = session_builder().getOrCreate()
hive_settings = {
    "javax.jdo.option.ConnectionURL": "jdbc:derby:memory:metastore;create=true",
    "datanucleus.schema.autoCreateAll": "true",
    "hive.exec.scratchdir": f"{scratch}/hive",
    # Spark ships Hive without its optimizer.
    "hive.cbo.enable": "false",
}
hive_session = None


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


def use_metastore():
    global spark, hive_session
    spark.stop()
    builder = session_builder().enableHiveSupport()
    builder.config("spark.sql.extensions", "org.apache.spark.sql.hudi.HoodieSparkSessionExtension")
    builder.config("spark.sql.catalog.spark_catalog", "org.apache.spark.sql.hudi.catalog.HoodieCatalog")
    spark = builder.config(map={f"spark.hadoop.{key}": value for key, value in hive_settings.items()}).getOrCreate()
    # This makes the metastore's own tables.
    spark.sql("show databases").collect()
    hive_package = spark._jvm.org.apache.hadoop.hive
    conf = hive_package.conf.HiveConf()
    for key, value in {**hive_settings, "hive.metastore.warehouse.dir": scratch}.items():
        conf.set(key, value)
    conf.set("hive.metastore.schema.verification", "false")
    hive_session = hive_package.ql.session.SessionState(conf)
    # Hive's own loader lacks Hudi's bundle.
    conf.setClassLoader(spark._jvm.Thread.currentThread().getContextClassLoader())


def sql(statement):
    start_afresh()
    frame = spark.sql(statement)
    return rows_of(frame.select(user_columns(frame.columns)))


def hive(statement):
    ql = spark._jvm.org.apache.hadoop.hive.ql
    # Spark makes a session of its own the current one.
    ql.session.SessionState.start(hive_session)
    if statement.startswith("SET "):
        response, lines = ql.processors.SetProcessor().run(statement.removeprefix("SET ")), []
    else:
        driver = ql.Driver(hive_session.getConf())
        response, lines = driver.run(statement), spark._jvm.java.util.ArrayList()
        if response.getResponseCode() == 0:
            driver.getResults(lines)
    if response.getResponseCode() != 0:
        raise RuntimeError(response.getErrorMessage())
    return list(lines)


def hive_sync(url, options):
    properties = spark._jvm.java.util.Properties()
    properties.put("hoodie.datasource.meta.sync.base.path", url)
    # Straight to the metastore in this JVM, not to a server.
    for key, value in {**options, "mode": "hms", "use_jdbc": "false", "metastore.uris": ""}.items():
        properties.put(f"hoodie.datasource.hive_sync.{key}", value)
    spark._jvm.org.apache.hudi.hive.HiveSyncTool(properties, hive_session.getConf()).syncHoodieTable()


serve(read, read_parquet, write, use_metastore, sql, hive, hive_sync)
spark.stop()
