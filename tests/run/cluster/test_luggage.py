import sys
from dataclasses import replace
from pathlib import Path

import pytest

from harness.envs.resolutions import plain_record
from harness.errors import BadInput
from harness.model import Candidate, Role, Stack
from harness.run.cluster import luggage
from harness.run.cluster.parcels import unpack
from tests.support.cluster import cell
from tests.support.results import make_result


@pytest.fixture
def own(tmp_path):
    names = "train.py data/rows.csv .env .git/config venv/pyvenv.cfg out/results.json model/1/saved_model.pb x.whl"
    unpack({name: name.encode() for name in names.split()}, tmp_path / "own")
    return tmp_path / "own"


def arrived(sent, folder, out=None):
    for place, parcel in luggage.pack_pieces([sent], out).items():
        unpack(parcel, folder / place)
    return luggage.relocated(sent, luggage.names_of([sent]), folder)


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def test_a_script_brings_its_folder_but_no_secret_environment_or_result(own, tmp_path):
    script = Path(arrived(cell(workload=own / "train.py"), tmp_path / "worker", own / "out").options["workload"])
    assert script.is_relative_to(tmp_path / "worker")
    assert files_in(script.parent) == {"train.py", "data/rows.csv", "model/1/saved_model.pb", "x.whl"}


def test_a_model_a_request_and_a_wheel_travel_alone_and_their_paths_come_back(own, tmp_path):
    wheel = Candidate(replaces="x", kind="wheel", source=str(own / "x.whl"))
    stack = Stack(name="tf", packages=("x",), candidates=(wheel,))
    sent = cell(stack, scenario="serving", model=own / "model", request=own / "data/rows.csv")
    there = arrived(sent, tmp_path / "worker")
    assert len(files_in(tmp_path / "worker")) == 3
    assert files_in(Path(there.options["model"])) == {"1/saved_model.pb"}
    for path, content in (
        (there.options["request"], b"data/rows.csv"),
        (there.stacks[Role.VIEWER].candidates[0].source, b"x.whl"),
    ):
        assert Path(path).is_relative_to(tmp_path / "worker")
        assert Path(path).read_bytes() == content

    measured = make_result(sent.id, options=there.options, stack=plain_record(there.stacks[Role.TARGET]))
    result = luggage.brought_home(measured, sent)
    assert (result.options, result.stacks[Role.TARGET].candidates) == (sent.options, (wheel,))
    assert wheel.source in result.repro


def test_a_file_that_stayed_behind_is_no_verdict(own):
    sent = cell(workload=own / "train.py")
    crashed = make_result(sent.id, "crashed", detail="ValueError: no")
    assert luggage.brought_home(crashed, sent).verdict == "crashed"
    assert luggage.brought_home(replace(crashed, detail="FileNotFoundError: '../rows'"), sent).verdict == "error"


def test_too_much_beside_a_script_is_refused(own, monkeypatch):
    monkeypatch.setattr(luggage, "LARGEST_BESIDE_A_SCRIPT", 10)
    with pytest.raises(BadInput, match="a folder of their own"):
        luggage.pack_pieces([cell(workload=own / "train.py")], None)


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
def test_links_are_followed_but_not_in_circles(own, tmp_path):
    (own / "model/again").symlink_to(own / "model")
    (own / "model/2").symlink_to(own / "data")
    there = arrived(cell(scenario="serving", model=own / "model"), tmp_path / "worker")
    assert files_in(Path(there.options["model"])) == {"1/saved_model.pb", "2/rows.csv"}
