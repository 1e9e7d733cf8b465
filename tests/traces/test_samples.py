"""Real captures, with the answers and counts that TensorFlow's own protos gave."""

import json

import pytest

from tests.support.samples import legal, unpack_recorded


@pytest.fixture(scope="module")
def folders(samples, tmp_path_factory):
    unpacked = tmp_path_factory.mktemp("samples")
    unpack_recorded(samples, unpacked)
    return {"recorded": unpacked, "public": samples}


def test_every_expected_answer_and_count(samples, folders, cli):
    expected = json.loads((samples / "expected.json").read_text(encoding="utf-8"))
    assert expected
    for name, sample in expected.items():
        for check in sample["checks"]:
            ran = cli("inspect", folders[name.split("/")[0]] / name, *check["args"], "--json")
            answer = ran.json
            assert (answer["verdict"], answer["reason"]) == (check["verdict"], check.get("reason")), (name, check)
            assert ran.code == (0 if check["verdict"] == "real" else 1)
            counts = {
                file["path"]: {"events": file["events"], "device_events": file["device_events"]}
                for file in answer["files"]
                if not file["problem"]
            }
            assert counts == {legal(path): count for path, count in sample["files"].items()}, name


@pytest.mark.parametrize(
    ("name", "marked"),
    [
        *((name, True) for name in ("recorded/tf2.15-dialog", "recorded/jax0.12-local")),
        *((name, True) for name in ("public/nvidia-keras", "public/nvidia-eight-gpus")),
        *((name, False) for name in ("recorded/tf2.22-keras", "recorded/serving-shared", "recorded/tf2.4-local")),
        *((name, False) for name in ("public/tpu-v6-inference", "public/amd-jax")),
    ],
)
def test_step_markers_agree_with_xprofs_overview(folders, cli, name, marked):
    assert cli("inspect", folders[name.split("/")[0]] / name, "--json").json["step_markers"] is marked
