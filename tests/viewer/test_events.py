import json

import pytest

from harness.viewer.events import Served, read_events


def read(*entries, device=None):
    return read_events(json.dumps({"canary": "canary", "traceEvents": [*entries, {}]}), "canary", device)


def test_the_canary_counts_in_an_events_name_or_arguments():
    assert read({"ph": "X", "name": "a/canary:MatMul"}).has_canary
    assert read({"ph": "X", "name": "MatMul", "args": {"long_name": "canary:MatMul"}}).has_canary


def test_names_of_threads_are_neither_events_nor_the_canary():
    thread = {"ph": "M", "name": "thread_name", "args": {"name": "canary"}}
    assert read(thread) == Served(events=0, device_events=0, has_canary=False)


@pytest.mark.parametrize(("device", "count"), [("gpu", 1), ("tpu", 0), (None, 0)])
def test_device_events_are_those_of_a_process_named_for_it(device, count):
    named = {"ph": "M", "pid": 2, "name": "process_name", "args": {"name": "/device:GPU:0/stream:all"}}
    assert read({"ph": "X", "pid": 1}, {"ph": "X", "pid": 2}, named, device=device).device_events == count


@pytest.mark.parametrize(
    "text", ["", "canary", '{"error": "canary"}', '{"traceEvents": [{"ph": "X", "name": "canary"}']
)
def test_anything_else_is_not_a_trace(text):
    assert read_events(text, "canary", None) is None


def test_what_the_host_launched_is_not_on_the_device():
    named = {"ph": "M", "pid": 2, "name": "process_name", "args": {"name": "/job:localhost/task:0/device:GPU:0"}}
    assert read({"ph": "X", "pid": 2}, named, device="gpu").device_events == 0
