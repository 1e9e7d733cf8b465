"""The profiler's protobuf messages, built at run time. Text is `bytes`, and a map is a list of entries."""

from collections.abc import Mapping
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto
_SCALARS = {"int": _Field.TYPE_INT64, "uint": _Field.TYPE_UINT64, "bytes": _Field.TYPE_BYTES}

# Each field is `name: (number, type)`; a star marks one that repeats.
_MESSAGES: Mapping[str, Mapping[str, tuple[int, str]]] = {
    "XSpace": {"planes": (1, "*XPlane"), "errors": (2, "*bytes"), "warnings": (3, "*bytes"), "hosts": (4, "*bytes")},
    "XPlane": {
        "id": (1, "int"),
        "name": (2, "bytes"),
        "lines": (3, "*XLine"),
        "event_metadata": (4, "*XEventEntry"),
        "stat_metadata": (5, "*XStatEntry"),
        "stats": (6, "*XStat"),
    },
    "XLine": {"id": (1, "int"), "name": (2, "bytes"), "timestamp_ns": (3, "int"), "events": (4, "*XEvent")},
    "XEvent": {"metadata_id": (1, "int"), "offset_ps": (2, "int"), "duration_ps": (3, "int"), "stats": (4, "*XStat")},
    "XStat": {"metadata_id": (1, "int"), "number": (3, "uint"), "text": (5, "bytes")},
    "XEventEntry": {"key": (1, "int"), "value": (2, "XEventMetadata")},
    "XEventMetadata": {
        "id": (1, "int"),
        "name": (2, "bytes"),
        "display_name": (4, "bytes"),
        "stats": (5, "XStatColumns"),
    },
    "XStatEntry": {"key": (1, "int"), "value": (2, "XStatMetadata")},
    "XStatMetadata": {"id": (1, "int"), "name": (2, "bytes")},
    # An XPlane with its lines left undecoded.
    "XPlaneTables": {
        "name": (2, "bytes"),
        "lines": (3, "*bytes"),
        "event_metadata": (4, "*XEventEntry"),
        "stat_metadata": (5, "*XStatEntry"),
    },
    # An XLine, read only far enough to count its events.
    "XLineCount": {"events": (4, "*XEventHead")},
    "XEventHead": {"metadata_id": (1, "int"), "offset_ps": (2, "int"), "duration_ps": (3, "int")},
    # An XLine as flat columns: protobuf merges the repeats of a field that is declared single, with no Python loop.
    "XLineColumns": {"events": (4, "XEventColumns")},
    "XEventColumns": {"metadata_ids": (1, "*int"), "stats": (4, "XStatColumns")},
    "XStatColumns": {"metadata_ids": (1, "*int"), "texts": (5, "*bytes"), "references": (7, "*uint")},
    "Trace": {"devices": (1, "*DeviceEntry"), "events": (4, "*TraceEvent")},
    "DeviceEntry": {"key": (1, "uint"), "value": (2, "Device")},
    "Device": {"name": (1, "bytes"), "id": (2, "uint"), "resources": (3, "*ResourceEntry")},
    "ResourceEntry": {"key": (1, "uint"), "value": (2, "Resource")},
    "Resource": {"name": (1, "bytes"), "id": (2, "uint")},
    "TraceEvent": {
        "device_id": (1, "uint"),
        "resource_id": (2, "uint"),
        "name": (3, "bytes"),
        "timestamp_ps": (9, "uint"),
        "duration_ps": (10, "uint"),
        "args": (11, "*Argument"),
    },
    "Argument": {"key": (1, "bytes"), "value": (2, "bytes")},
}


def _build() -> descriptor_pool.DescriptorPool:
    file = descriptor_pb2.FileDescriptorProto(name="profmatrix.proto", syntax="proto2")
    for name, fields in _MESSAGES.items():
        described = file.message_type.add(name=name)
        for field_name, (number, kind) in fields.items():
            label = _Field.LABEL_REPEATED if kind.startswith("*") else _Field.LABEL_OPTIONAL
            field = described.field.add(name=field_name, number=number, label=label)
            if (base := kind.removeprefix("*")) in _SCALARS:
                field.type = _SCALARS[base]
            else:
                field.type, field.type_name = _Field.TYPE_MESSAGE, f".{base}"
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(file.SerializeToString())
    return pool


_POOL = _build()


def message(name: str) -> Any:
    """The class of the message called `name`."""
    return message_factory.GetMessageClass(_POOL.FindMessageTypeByName(name))
