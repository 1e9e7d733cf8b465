"""The one module of every toy wheel: an actor, and a viewer. Each wheel gets its own NAME and STAGE."""

import contextlib
import json
import os
import sys
import time

NAME, STAGE = "", ""


def act():
    """Record this start, and play the next part of this release's script. The last part stays."""
    with open(os.path.join(STAGE, "starts"), "a+", encoding="ascii") as starts:
        starts.write(f"{NAME}\n")
        starts.seek(0)
        turn = starts.read().split().count(NAME) - 1
    parts = ["real"]
    with contextlib.suppress(FileNotFoundError), open(os.path.join(STAGE, NAME), encoding="ascii") as script:
        parts = script.read().split()
    part = parts[min(turn, len(parts) - 1)]
    if part == "dies":
        sys.exit("ImportError: the toy is broken")
    if part == "killed":
        os.kill(os.getpid(), 9)
    if part in ("hangs", "grows", "writes", "floods"):
        _go_on(part)
    return part


def _go_on(part):
    """Growing and writing stop at 400 MB, so that a guard which fails cannot harm the machine."""
    import subprocess

    subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(900)"], start_new_session=True)
    open(os.path.join(STAGE, ".stuck"), "wb").close()
    held = []
    for step in range(9000):
        if part == "floods":
            print("never ending " * 20_000)
        elif part == "grows" and step < 20:
            held.append(b"x" * 20_000_000)
        elif part == "writes" and step < 20:
            with open(f"filler-{step}", "wb") as filler:
                filler.write(b"x" * 20_000_000)
        time.sleep(0.1)


def main():
    """The routes of standalone xprof that the harness asks for."""
    import socketserver
    from http.server import BaseHTTPRequestHandler
    from pathlib import Path
    from urllib.parse import parse_qsl, urlsplit

    act()
    flags = dict(word[2:].split("=", 1) for word in sys.argv[1:])
    runs = Path(flags["logdir"], "plugins", "profile")
    lists = {"runs": os.listdir(runs) if runs.is_dir() else [], "run_tools": ["trace_viewer"], "hosts": ["host"]}

    class Routes(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            route = url.path.rpartition("/")[2]
            self.send_response(200)
            if route == "data":
                self.send_header("Content-Encoding", "gzip")
                body = (runs / dict(parse_qsl(url.query))["run"] / "host.trace.json.gz").read_bytes()
            else:
                body = json.dumps(lists[route]).encode() if route in lists else b"<html>trace_viewer"
            self.end_headers()
            self.wfile.write(body)

    socketserver.TCPServer(("127.0.0.1", int(flags["port"])), Routes).serve_forever()
