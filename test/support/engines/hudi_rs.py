from hudi import HudiQueryType, HudiReadOptions, HudiTable
from protocol import serve, user_columns


def read(url, storage, asOf=None, since=None, readOptimized=False, where={}, metaColumns=False):
    options = HudiReadOptions(filters=[(column, "=", value) for column, value in where.items()])
    if asOf:
        options = options.with_as_of_timestamp(asOf)
    if since:
        options = options.with_query_type(HudiQueryType.Incremental).with_start_timestamp(since)
    if readOptimized:
        options = options.with_hudi_option("hoodie.read.use.read_optimized.mode", "true")
    rows = []
    for batch in HudiTable(url, storage).read(options):
        columns = batch if metaColumns else batch.select(user_columns(batch.schema.names))
        rows += columns.to_pylist(maps_as_pydicts="strict")
    return rows


serve(read)
