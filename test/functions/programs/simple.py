"""One line at a time, and without flushing."""

import json
import os
import sys
import time

for line in sys.stdin:
    call = json.loads(line)
    action, *args = call["args"]
    if action == "wait":
        time.sleep(args[0] / 1000)
    elif action == "exit":
        sys.exit(3)
    elif action == "flood":
        while True:
            sys.stdout.write("x" * 2**20)
    elif action == "print":
        print(args[0])
        print(line, end="")
        print(args[0], file=sys.stderr)
    elif action == "raw":
        sys.stdout.buffer.write(args[0].replace("ID", str(call["id"])).encode("latin-1") + b"\n")
        continue
    elif action == "surroundings":
        args = [[sys.argv[1:], os.getcwd(), os.environ["LAKEJOIN_CONCURRENCY"], os.environ["WIKI_TOKEN"]]]
    print(json.dumps({"id": call["id"], "result": args[-1]}))
