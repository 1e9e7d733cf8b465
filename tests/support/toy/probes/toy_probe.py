"""Writes a trace by hand, unless its part is to do something else."""

import gzip
import json
import os
import socket
import sys

import toy

with open(os.path.join(sys.argv[1], "request.json"), encoding="ascii") as file:
    request = json.load(file)
print("variables:", dict(os.environ), "\npath:", sys.path)
if sys.platform == "linux":
    print("user:", os.geteuid(), os.readlink("/proc/self/ns/net"))
with socket.socket() as server:
    server.bind(("127.0.0.1", int(request["port"] or 0)))
    part = toy.act()
run = os.path.join(request["logdir"], "plugins", "profile", "2024_01_02")
os.makedirs(run.encode("utf-8"))  # As native code, it cannot use a name that was decoded wrongly.
event = {"ph": "X", "pid": 1, "tid": 1, "ts": 1, "dur": 1, "name": "idle" if part == "empty" else request["canary"]}
with gzip.open(os.path.join(run, "host.trace.json.gz"), "wt", encoding="ascii") as file:
    json.dump({"traceEvents": [event]}, file)
