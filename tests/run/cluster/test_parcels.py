import pickle

import pytest

from harness.errors import MachineError
from harness.files import digest_of_files
from harness.run.cluster.parcels import pack, unpack


def test_a_folder_arrives_whole_and_equal_files_travel_once(tmp_path):
    (here := tmp_path / "here").joinpath("run é", "empty").mkdir(parents=True)
    for name, content in {"a.pb": b"x" * 9000, "run é/b.pb": b"x" * 9000, "zero.pb": b""}.items():
        (here / name).write_bytes(content)
    sent = pickle.dumps(pack(here, here.rglob("*")))
    unpack(pickle.loads(sent), there := tmp_path / "there")
    assert len(sent) < 10_000
    assert digest_of_files(there) == digest_of_files(here)
    assert (there / "run é/empty").is_dir()


@pytest.mark.parametrize("name", ["../outside", "a/../../outside", "{root}/outside"])
def test_nothing_lands_outside_the_folder(tmp_path, name):
    with pytest.raises(MachineError, match="outside its folder"):
        unpack({name.format(root=tmp_path): b"x"}, tmp_path / "there")
    assert not (tmp_path / "outside").exists()
