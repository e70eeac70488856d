import os

import pyarrow
import pyarrow.parquet
from hudi import HudiReadOptions, HudiTable
from protocol import serve

batches = []


def pid():
    return os.getpid()


def scan(url, storage):
    batches.extend(HudiTable(url, storage).read(HudiReadOptions()))


def save(folder):
    pyarrow.parquet.write_table(pyarrow.Table.from_batches(batches), f"{folder}/lake.parquet")


serve(pid, scan, save)
