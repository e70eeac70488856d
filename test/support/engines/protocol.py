"""The Python side of driver.ts: one JSON call a line on stdin, one JSON reply a line on stdout."""

import datetime
import decimal
import json
import math
import os
import sys

# Engines print, so replies get stdout to themselves.
replies = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)


def serve(*functions):
    by_name = {function.__name__: function for function in functions}
    for line in sys.stdin:
        name, args = json.loads(line)
        try:
            reply = {"result": plain(by_name[name](**args))}
        except BaseException as error:  # A Rust panic is no Exception.
            reply = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(reply), file=replies, flush=True)


def user_columns(names):
    return [name for name in names if not name.startswith("_hoodie_")]


def plain(value):
    """A value that JSON carries exactly."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, int):
        return value if abs(value) < 2**53 else str(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else json.dumps(value)
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, decimal.Decimal):
        return format(value, "f")
    if isinstance(value, (bytes, bytearray)):
        return value.hex()
    if isinstance(value, datetime.datetime):
        # Spark gives local times and Arrow UTC ones, which is the same: drivers run in UTC.
        return value.replace(tzinfo=None).isoformat(timespec="microseconds")
    if isinstance(value, datetime.date):
        return value.isoformat()
    raise TypeError(f"no JSON form for {value!r}")
