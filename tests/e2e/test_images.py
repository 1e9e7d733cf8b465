"""A team's own image in each role. The image is put together here from an environment, so nothing is pulled."""

import os
import secrets
import socket
import sys
from contextlib import closing
from pathlib import Path

import pytest

from harness.envs.store import EnvStore
from harness.errors import MachineError
from harness.files import cache_folder
from harness.hosts.deadline import Deadline
from harness.hosts.docker.host import ImageHost
from harness.hosts.docker.relay import Relay
from harness.hosts.docker.sweep import remove_leftovers
from harness.hosts.variables import OWNER
from harness.matrix.words import parse_stack
from harness.model import Environment, Lock, StackRecord
from scenarios.serving.containers import CONTRACT, stand_in_files
from tests.support.containers import require_engine, things_of, whole_image
from tests.support.stacks import TF

pytestmark = pytest.mark.e2e

REPOSITORY = f"team-{secrets.token_hex(4)}/serving"
IMAGE = f"{REPOSITORY}:test"


@pytest.fixture(scope="module", autouse=True)
def engine():
    return require_engine()


@pytest.fixture(scope="module")
def digest():
    """Of an image that has TensorFlow and TensorBoard, keeps Serving's contract, and does not run as root."""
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
def test_an_image_as_the_client(check, digest):
    cell = check("serving", "--target", TF["2.4"], "--client", f"image={IMAGE}")
    assert (cell["verdict"], cell["facts"]["client in"]) == ("real", "container"), cell["detail"]


@pytest.fixture
def host(tmp_path, monkeypatch):
    """Runs the tests' own interpreter in containers, which costs far less than TensorFlow."""
    owner = f"test{secrets.token_hex(4)}"
    monkeypatch.setenv(OWNER, f"{owner}/1")
    monkeypatch.setenv("A_TOKEN", "secret")
    workdir = tmp_path / "mes données, 2"
    workdir.mkdir()
    lock = Lock(key="own", record=StackRecord(name="own"))
    environment = Environment(lock=lock, python=Path(sys.executable), base=Path(sys.base_prefix))
    with closing(ImageHost(environment, workdir)) as host:
        yield host
    assert not things_of(owner)


def start(host, code):
    return host.python(["-c", code], name="it", log=host.workdir.parent / "it.log")


def finish(host, code):
    process = start(host, code)
    process.wait(Deadline(120))
    return process


def test_a_container_has_only_loopback_and_none_of_our_variables(host):
    code = "import os, socket; print(os.getcwd(), 'A_TOKEN' in os.environ, socket.if_nameindex())"
    output = finish(host, code).output()
    assert output.startswith(f"{host.workdir} False [(1, 'lo')")
    assert "eth" not in output


def test_a_crash_is_told_from_a_kill(host):
    crashed = finish(host, "import os; os.abort()")
    crashed.blame_machine()
    assert crashed.last_words() == "it died of SIGABRT"
    with pytest.raises(MachineError, match="from outside"):
        finish(host, "import os; os.kill(os.getpid(), 9)").blame_machine()


def test_a_port_is_reached_and_a_long_reply_arrives_whole(host):
    code = "import socket; s = socket.create_server(('127.0.0.1', 7000)); print(); s.accept()[0].sendall(bytes(10**7))"
    server = start(host, code)
    Deadline(120).wait_for(lambda: server.output() or None, "the server")
    with socket.create_connection(("127.0.0.1", host.reach(7000))) as caller, caller.makefile("rb") as reply:
        assert reply.read() == bytes(10**7)


def test_a_bridge_that_cannot_start_is_not_the_servers_fault(host):
    server = start(host, "import signal; signal.pause()")
    with Relay(server.id, ["no-such-shell"], 7000) as relay:
        server.relays = [relay]
        with socket.create_connection(("127.0.0.1", relay.port)) as caller:
            assert caller.recv(1) == b""
    with pytest.raises(MachineError, match="no-such-shell"):
        server.blame_machine()


def test_a_sweep_gives_back_the_folders_that_root_made(host):
    if os.geteuid() == 0:
        os.chown(host.workdir, 4242, 4242)
    finish(host, "import os; os.umask(0o077); os.makedirs('a/b/c'); open('a/b/c/trace', 'w')")
    us = host.workdir.stat().st_uid
    assert (host.workdir / "a").stat().st_uid != us

    remove_leftovers(os.environ[OWNER].partition("/")[0])

    assert not things_of(os.environ[OWNER])
    assert [(host.workdir / folder).stat().st_uid for folder in ("a", "a/b", "a/b/c")] == [us] * 3
    (host.workdir / "a/b/c/trace").unlink()
