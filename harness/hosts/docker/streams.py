"""The raw connection over which the engine carries a program's input and output."""

import socket
import struct
from collections.abc import Iterator
from contextlib import closing
from typing import Any

STDOUT = 1

_FRAME = struct.Struct(">B3xL")
"""The engine puts a stream's number and a size before each piece of output."""


def take_socket(stream: Any) -> socket.socket:
    """The docker package hands out a file with a time limit, which its HTTP reply owns and never closes."""
    with closing(stream._response):
        connection = socket.socket(fileno=socket.dup(stream.fileno()))
    connection.settimeout(None)
    return connection


def read_frames(connection: socket.socket) -> Iterator[tuple[int, bytes]]:
    """Each piece of output with its stream's number, until the program ends."""
    with connection.makefile("rb") as frames:
        while len(header := frames.read(_FRAME.size)) == _FRAME.size:
            stream, size = _FRAME.unpack(header)
            yield stream, frames.read(size)
