"""A team's own image in each role. The image is put together here from an environment, so nothing is pulled."""

import secrets

import pytest

from harness.envs.store import EnvStore
from harness.files import cache_folder
from harness.matrix.words import parse_stack
from scenarios.serving.containers import CONTRACT, stand_in_files
from tests.support.containers import require_engine, whole_image
from tests.support.stacks import TF

pytestmark = pytest.mark.e2e

REPOSITORY = f"team-{secrets.token_hex(4)}/serving"
IMAGE = f"{REPOSITORY}:test"


@pytest.fixture(scope="module", autouse=True)
def digest():
    """Of an image that has TensorFlow and TensorBoard, keeps Serving's contract, and does not run as root."""
    require_engine()
    store = EnvStore(cache_folder())
    with store.use(store.resolve(parse_stack(TF["2.4"], None))) as environment:
        instructions = [*CONTRACT, "ENV PYTHON=python HOME=/tmp", "USER 4242"]
        with whole_image(environment, REPOSITORY, files=stand_in_files(), instructions=instructions) as image_id:
            yield image_id


@pytest.fixture
def check(profmatrix, tmp_path):
    return lambda *args: profmatrix("check", *args, "--fresh", "--json", "--out", tmp_path / "out").json


def test_an_image_as_target_and_viewer(check, digest):
    cell = check("local", "--target", f"image={IMAGE}")
    assert (cell["verdict"], cell["fidelity"]) == ("real", "native"), cell["detail"]
    target = cell["stacks"]["target"]
    assert (target["digest"], target["python"], target["packages"]["tensorflow-cpu"]) == (digest, "3.8", "2.4.1")


def test_an_image_that_cannot_be_had_is_skipped(check):
    cell = check("serving", "--target", f"image={REPOSITORY}:absent", "--client", TF["2.4"])
    assert cell["verdict"] == "skipped"
    assert f"docker pull {REPOSITORY}:absent" in cell["detail"]


@pytest.mark.slow
def test_a_candidate_image_as_the_server(check, digest):
    cell = check("serving", "--target", "image=tensorflow/serving:2.4.1", "--client", TF["2.4"], "--candidate", IMAGE)
    assert (cell["verdict"], cell["fidelity"]) == ("real", "native"), cell["detail"]
    assert cell["stacks"]["target"]["candidates"][0]["digest"] == digest


@pytest.mark.slow
def test_an_image_as_the_client(check):
    cell = check("serving", "--target", TF["2.4"], "--client", f"image={IMAGE}")
    assert (cell["verdict"], cell["facts"]["client in"]) == ("real", "container"), cell["detail"]
