"""The function of enrich.mjs, as a program that speaks JSON lines."""

import json
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode
from urllib.request import urlopen

API = os.environ.get("WIKI_API", "http://127.0.0.1:8642")
CONCURRENCY = int(os.environ.get("LAKEJOIN_CONCURRENCY", 1))
# A program that gives up by itself need not be restarted.
TIMEOUT_SECONDS = 0.8 * int(os.environ.get("LAKEJOIN_TIMEOUT_MS", 10_000)) / 1000
writing = threading.Lock()


def with_bodies(domain, rev_id, slots):
    for name, slot in (slots or {}).items():
        query = urlencode({"domain": domain, "revision": rev_id, "slot": name})
        with urlopen(f"{API}/content?{query}", timeout=TIMEOUT_SECONDS) as response:
            body = response.read().decode()
        if slot is not None:
            slot["content_body"] = body
    return slots


def answer(call):
    try:
        line = json.dumps({"id": call["id"], "result": with_bodies(*call["args"])})
    except Exception as error:
        line = json.dumps({"id": call["id"], "error": f"{type(error).__name__}: {error}"})
    with writing:
        print(line, flush=True)


with ThreadPoolExecutor(CONCURRENCY) as pool:
    for request in sys.stdin:
        pool.submit(answer, json.loads(request))
