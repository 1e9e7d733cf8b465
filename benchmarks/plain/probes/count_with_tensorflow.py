"""Counts the events of an xplane file with TensorFlow's own protos. Arguments: the file, and an op to look for."""

import json
import sys

from tensorflow.core.profiler.protobuf import xplane_pb2


def main(path: str, op: str) -> None:
    space = xplane_pb2.XSpace()
    with open(path, "rb") as file:
        space.ParseFromString(file.read())
    events = sum(len(line.events) for plane in space.planes for line in plane.lines)
    found = any(op in each.name for plane in space.planes for each in plane.event_metadata.values())
    print(json.dumps({"verdict": "real" if found and events else "empty", "events": events}))


if __name__ == "__main__":
    main(*sys.argv[1:])
