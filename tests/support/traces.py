"""Builds small trace files. The bytes are put together by hand, so that they do not depend on the readers' schema.

    write_capture(logdir, ["canary:MatMul"])                        one xplane in plugins/profile/RUN/
    write_capture(logdir, {HOST: ["a"], GPU: []}, errors=[CUPTI])   a GPU capture that lost its device
    write_capture(logdir, [], name="local.trace")                   an idle capture from TF 1.14 to 2.1

Events are a list for the host, or a dict of lists by device. An event is a name, or `(name, arguments)`.
"""

import gzip
import json
import os

HOST = "/host:CPU"
GPU = "/device:GPU:0"
TPU = "/device:TPU:0"
CUPTI = "host: Failed to load libcupti (is it installed and accessible?)"
RUN = "2024_01_02_03_04_05"
LONG_AGO = 1_700_000_000


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, *values):
    """One protobuf field: a number, or the given texts and bytes joined."""
    if values and isinstance(values[0], int):
        return varint(number << 3) + varint(values[0])
    data = b"".join(value.encode() if isinstance(value, str) else value for value in values)
    return varint(number << 3 | 2) + varint(len(data)) + data


def entry(number, key, *parts):
    """An entry of one of an xplane's tables, whose value repeats its key as its id."""
    return field(number, field(1, key), field(2, field(1, key), *parts))


def xplane(events, *, errors=(), warnings=()):
    planes = [_plane(index, name, spans) for index, (name, spans) in enumerate(_by_device(events).items())]
    return b"".join([*planes, *(field(2, error) for error in errors), *(field(3, warning) for warning in warnings)])


def trace_proto(events):
    data = b""
    for index, (device, spans) in enumerate(_by_device(events).items()):
        thread = field(3, field(1, 1), field(2, field(1, "thread"), field(2, 1)))
        data += field(1, field(1, index), field(2, field(1, device), field(2, index), thread))
        for start, (name, args) in enumerate(spans):
            pairs = [field(11, field(1, key), field(2, str(value))) for key, value in args.items()]
            data += field(4, field(1, index), field(2, 1), field(3, name), field(9, start), field(10, 1), *pairs)
    return data


def chrome(events, **extra):
    entries = []
    for pid, (device, spans) in enumerate(_by_device(events).items()):
        entries.append({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": device}})
        entries += [
            {"ph": "X", "name": name, "pid": pid, "tid": 0, "ts": 10 * start, "dur": 5, "args": args, **extra}
            for start, (name, args) in enumerate(spans)
        ]
    return json.dumps({"traceEvents": entries}).encode()


def trace_json(events):
    return gzip.compress(chrome(events), mtime=0)


def timeline(events):
    return chrome(events, cat="Op")


def write(path, data, *, modified=LONG_AGO):
    """Dated in the past, since the reader waits for a broken file that was written a moment ago."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    os.utime(path, (modified, modified))
    return path


def run_folder(logdir, run=RUN):
    return logdir / "plugins" / "profile" / run


def write_capture(logdir, events, *, run=RUN, name="host.xplane.pb", modified=LONG_AGO, **notes):
    """Writes one file, in the format that its name stands for, and gives its path."""
    build = xplane if name.endswith(".pb") else trace_json if name.endswith(".gz") else trace_proto
    return write(run_folder(logdir, run) / name, build(events, **notes), modified=modified)


def write_marker(logdir):
    return write(logdir / "events.out.tfevents.1700000000.host.profile-empty", b"")


def _by_device(events):
    devices = events if isinstance(events, dict) else {HOST: events}
    return {
        device: [span if isinstance(span, tuple) else (span, {}) for span in spans] for device, spans in devices.items()
    }


def _plane(index, device, spans):
    names = {name: key for key, name in enumerate(dict.fromkeys(name for name, _ in spans), 1)}
    stats = {name: key for key, name in enumerate(dict.fromkeys(key for _, args in spans for key in args), 1)}
    events = [
        field(
            4,
            field(1, names[name]),
            field(2, start * 10**7),
            field(3, 5 * 10**6),
            *(
                field(4, field(1, stats[key]), field(4 if isinstance(value, int) else 5, value))
                for key, value in args.items()
            ),
        )
        for start, (name, args) in enumerate(spans)
    ]
    return field(
        1,
        field(1, index),
        field(2, device),
        field(3, field(1, 1), field(2, "thread"), *events),
        *(entry(4, key, field(2, name)) for name, key in names.items()),
        *(entry(5, key, field(2, name)) for name, key in stats.items()),
    )
