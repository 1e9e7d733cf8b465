"""Stands in for `tensorflow_model_server`: a SavedModel behind Serving's REST routes, and TensorFlow's own profiler
service on the gRPC port. As in Serving, the model runs in a session, and the ports open once it has loaded.
"""

import argparse
import base64
import json
import os
import socketserver
import sys
from http.server import BaseHTTPRequestHandler
from typing import Any, Dict

import profiler_server
import workloads


class Model:
    def __init__(self, tf: Any, folder: str) -> None:
        v1 = workloads.v1(tf)
        self.session = v1.Session(graph=tf.Graph())
        with self.session.graph.as_default():
            self.signatures = v1.saved_model.loader.load(self.session, ["serve"], folder).signature_def

    def predict(self, request: Dict[str, Any]) -> Dict[str, Any]:
        name = request.get("signature_name") or "serving_default"
        if name not in self.signatures:
            raise ValueError('Serving signature name: "{}" not found in signature def'.format(name))
        signature = self.signatures[name]
        columns = to_columns(request, sorted(signature.inputs))
        feeds = {signature.inputs[key].name: column for key, column in columns.items()}
        outputs = self.session.run({key: output.name for key, output in signature.outputs.items()}, feeds)
        return to_reply(request, {key: output.tolist() for key, output in outputs.items()})


def to_columns(request: Dict[str, Any], names: Any) -> Dict[str, Any]:
    """Each input's values, from the row or the column format. A model's only input need not be named."""
    given = request["inputs"] if "inputs" in request else request["instances"]
    if "instances" in request and given and isinstance(given[0], dict):
        given = {name: [row[name] for row in given] for name in given[0]}
    columns = given if isinstance(given, dict) else {names[0]: given}
    if sorted(columns) != names:
        raise ValueError("the model takes the inputs {}, and was given {}".format(names, sorted(columns)))
    return columns


def to_reply(request: Dict[str, Any], outputs: Dict[str, Any]) -> Dict[str, Any]:
    key = "outputs" if "inputs" in request else "predictions"
    if len(outputs) == 1:
        return {key: next(iter(outputs.values()))}
    return {key: outputs if "inputs" in request else [dict(zip(outputs, row)) for row in zip(*outputs.values())]}


def decode_binary(value: Dict[str, Any]) -> Any:
    return base64.b64decode(value["b64"]) if list(value) == ["b64"] else value


class RestServer(socketserver.ThreadingTCPServer):
    daemon_threads = True
    model: Model
    route: str
    version: str


class Routes(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: RestServer

    def do_GET(self) -> None:
        if self.path != self.server.route:
            return self.reply(404, {"error": "Not Found"})
        return self.reply(200, {"model_version_status": [{"version": self.server.version, "state": "AVAILABLE"}]})

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path != self.server.route + ":predict":
            return self.reply(404, {"error": "Not Found"})
        try:
            answer = self.server.model.predict(json.loads(body, object_hook=decode_binary))
        except Exception as error:
            unfit = isinstance(error, (ValueError, TypeError, KeyError)) or "InvalidArgument" in type(error).__name__
            return self.reply(400 if unfit else 500, {"error": str(error)})
        return self.reply(200, answer)

    def reply(self, status: int, value: Any) -> None:
        body = json.dumps(value, default=lambda binary: binary.decode("utf-8", "replace")).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_request(self, *_: Any, **__: Any) -> None:
        """Serving logs no requests."""


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--rest_api_port", type=int, required=True)
    parser.add_argument("--rest_api_host", default="0.0.0.0", help="not one of Serving's flags")
    parser.add_argument("--model_name", required=True)
    parser.add_argument("--model_base_path", required=True)
    return parser.parse_args()


def main() -> None:
    flags = parse_flags()
    tf = workloads.import_framework("tensorflow")
    workloads.enable_eager(tf)
    version = max(filter(str.isdecimal, os.listdir(flags.model_base_path)), key=int)
    try:
        model = Model(tf, os.path.join(flags.model_base_path, version))
    except Exception as error:
        sys.exit("Loading servable: {{name: {} version: {}}} failed: {!r}".format(flags.model_name, version, error))
    start_profiler = profiler_server.find_server(tf)
    assert start_profiler is not None, "export_model.py has looked for it"
    start_profiler(flags.port)
    server = RestServer((flags.rest_api_host, flags.rest_api_port), Routes)
    server.model, server.route, server.version = model, "/v1/models/" + flags.model_name, version
    print("serving {} on ports {} (gRPC) and {} (REST)".format(flags.model_name, flags.port, flags.rest_api_port))
    server.serve_forever()


if __name__ == "__main__":
    main()
