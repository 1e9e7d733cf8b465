import pytest

from harness.viewer.logs import complaint

ROUTINE = """ERROR 2026-01-01 00:00:00,000 [profile_io.py:402] Error reading or decoding file run/.cached_tools.json
Traceback (most recent call last):
  File "profile_io.py", line 399, in read_json
FileNotFoundError: [Errno 2] No such file or directory: 'run/.cached_tools.json'
E0000 00:00:1.2 11 profile_processor_factory.cc:46] No ProfileProcessor registered for tool: tool_names
W0101 00:00:00.0 14 security_validator.py:60] In 3.0, this warning will become an error:
2026-01-01 00:00:00.0: I tensorflow/core/xplane_to_tools_data.cc:321] serving tool: tool_names
"""


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("", None),
        ("W0101 00:00:00.0 14 plugin.py:1] no converters\n", "no converters"),
        ("[libprotobuf ERROR a.cc:6] bad UTF-8\n2026-01-01 00:00:00.0: E b.cc:1] Can't parse\n", "bad UTF-8"),
        ("Traceback (most recent call last):\n  File 'a'\ngrpc._Broken: no route\n", "grpc._Broken: no route"),
    ],
)
def test_routine_noise_is_never_the_complaint(lines, expected):
    assert complaint(ROUTINE + lines + ROUTINE) == expected
