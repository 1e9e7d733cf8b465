"""Real TensorBoard clients against TensorFlow's own profiler service, in a real engine."""

import json
import signal
import subprocess
import sys

import psutil
import pytest

from harness.hosts.deadline import Deadline
from harness.hosts.docker.engine import LABEL
from harness.hosts.variables import OWNER
from tests.support.containers import require_engine, things_of
from tests.support.stacks import TF

pytestmark = pytest.mark.e2e
slow = pytest.mark.slow

BOTH = pytest.mark.parametrize("release", ["2.4", pytest.param("2.22", marks=slow)])


@pytest.fixture(autouse=True)
def engine():
    return require_engine()


def arguments(out, server, client=None, *more, **options):
    settings = [f"--set={name}={value}" for name, value in {"engine": "docker", **options}.items()]
    stacks = ["--target", TF[server], "--client", TF[client or server]]
    return ["check", "serving", *settings, *stacks, "--fresh", "--json", "--out", str(out), *more]


@pytest.fixture
def check(profmatrix, tmp_path):
    return lambda *args, **options: profmatrix(*arguments(tmp_path / "out", *args, **options)).json


@BOTH
def test_a_shared_logdir_is_real(check, release):
    cell = check(release)
    assert (cell["verdict"], cell["fidelity"]) == ("real", "stand-in"), cell["detail"]


@BOTH
@pytest.mark.parametrize(
    ("logdir", "words"), [("unmounted", "is not mounted"), pytest.param("other-path", "mounted at /logs", marks=slow)]
)
def test_a_trace_in_the_container_is_stranded(check, tmp_path, release, logdir, words):
    cell = check(release, logdir=logdir)
    assert (cell["verdict"], cell["reason"]) == ("empty", "stranded"), cell["detail"]
    assert words in cell["detail"]
    assert "successfully" in cell["facts"]["client said"]
    assert list(tmp_path.glob("out/cells/*/stranded/plugins/profile/*/*.xplane.pb"))


@BOTH
@pytest.mark.parametrize(
    ("options", "words"),
    [
        pytest.param({"port": "rest", "tensorboard": "container"}, "Serving's REST port"),
        pytest.param({"port": "rest"}, "Serving's REST port", marks=slow),
        pytest.param({"port": "tensorboard"}, "TensorBoard's own port", marks=slow),
        pytest.param({"traffic": "none"}, "no request reached the server", marks=slow),
        pytest.param({"traffic": "none", "logdir": "unmounted"}, "no request reached the server", marks=slow),
        pytest.param({"traffic": "late"}, "only after the capture", marks=slow),
        pytest.param({"logdir": "read-only"}, "the server could not write", marks=slow),
    ],
    ids=str,
)
def test_each_empty_case_names_its_own_cause(check, release, options, words):
    cell = check(release, **options)
    assert cell["verdict"] == "empty", cell["detail"]
    assert cell["reason"] != "stranded"
    assert words in cell["detail"]


@slow
@BOTH
@pytest.mark.parametrize("options", [{"tensorboard": "container"}, {"engine": "process"}], ids=str)
def test_other_places_for_the_client_and_the_server(check, release, options):
    cell = check(release, **options)
    assert cell["verdict"] == "real", cell["detail"]


@slow
def test_an_old_client_needs_its_own_mount_to_be_writable(check):
    cell = check("2.4", tensorboard="container-read-only")
    assert cell["verdict"] == "empty"
    assert "TensorBoard could not write" in cell["detail"]


@slow
def test_an_old_server_and_a_new_client_each_leave_the_writing_to_the_other(check):
    cell = check("2.1", "2.4")
    assert (cell["verdict"], cell["reason"]) == ("empty", "no-trace-file")
    assert "neither it nor the server wrote" in cell["detail"]


@slow
def test_an_old_server_works_with_its_own_client(check):
    cell = check("2.1")
    assert cell["verdict"] == "real", cell["detail"]


@slow
def test_the_users_own_model_and_request(check, tmp_path):
    model = tmp_path / "mon modèle"
    model.mkdir()
    (model / "saved_model.pbtxt").write_text(SQUARING_MODEL, encoding="utf-8")

    def run(op, request):
        (tmp_path / "request.json").write_text(json.dumps(request), encoding="utf-16")
        return check("2.4", model=model, request=tmp_path / "request.json", **{"expect-op": op})

    assert run("my_square", {"inputs": {"x": [3.0]}})["verdict"] == "real"
    assert run("not_in_the_model", {"instances": [3.0]})["reason"] == "no-workload-events"
    unfit = run("my_square", {"instances": [{"y": 3.0}]})
    assert unfit["verdict"] == "error"
    assert "does not fit the model" in unfit["detail"]


SQUARING_MODEL = """
meta_graphs {
  meta_info_def { tags: "serve" }
  graph_def {
    node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
    node { name: "my_square" op: "Square" input: "x" attr { key: "T" value { type: DT_FLOAT } } }
  }
  signature_def {
    key: "serving_default"
    value { inputs { key: "x" value { name: "x:0" } } outputs { key: "y" value { name: "my_square:0" } } }
  }
}
"""


def start(engine, command, out):
    """The program, once its server's container runs, and the id of its run."""
    child = subprocess.Popen([sys.executable, "-m", "harness", *command], cwd=out.parent, stdout=subprocess.PIPE)

    def run_id():
        assert child.poll() is None
        owners = {owner_of(process) for process in psutil.Process(child.pid).children()}
        running = {each["Labels"][LABEL] for each in engine.api.containers(filters={"label": LABEL})}
        return next((owner.partition("/")[0] for owner in owners & running), None)

    return child, Deadline(600).wait_for(run_id, "the server's container", interval=0.2)


def owner_of(process):
    try:
        return process.environ().get(OWNER, "")
    except psutil.Error:
        return ""


def leftovers(run):
    return [*things_of(run), *(each for each in psutil.process_iter() if owner_of(each).startswith(run))]


def test_ctrl_c_leaves_nothing(engine, tmp_path):
    child, run = start(engine, arguments(tmp_path / "out", "2.4", duration=60), tmp_path / "out")
    assert things_of(run)
    child.send_signal(signal.SIGINT)
    child.communicate()
    assert child.returncode == 3
    assert not leftovers(run)


@slow
def test_the_next_run_clears_what_kill_9_left(engine, check, tmp_path):
    child, run = start(engine, arguments(tmp_path / "out", "2.4", duration=60), tmp_path / "out")
    for process in (child, *psutil.Process(child.pid).children()):
        process.kill()
    child.communicate()
    assert things_of(run)
    assert check("2.4")["verdict"] == "real"
    assert not leftovers(run)


@slow
def test_tensorboard_2_3_aimed_at_itself_ends_at_the_time_limit(engine, tmp_path):
    command = arguments(tmp_path / "out", "2.3", None, "--timeout=40", port="tensorboard")
    child, run = start(engine, command, tmp_path / "out")
    cell = json.loads(child.communicate()[0])
    assert (cell["verdict"], cell["reason"]) == ("crashed", "hung")
    assert "its own port" in cell["detail"]
    assert not leftovers(run)
