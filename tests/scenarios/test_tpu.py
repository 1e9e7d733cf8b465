from unittest.mock import Mock

import pytest

from harness.errors import BadInput
from harness.model import Ability, Role
from scenarios.tpu.probes import tpu_wire
from scenarios.tpu.steps import capture_from_address, capture_from_stand_in
from tests.support.jobs import make_job
from tests.support.traces import field


def setup_for(**options):
    return make_job(scenario="tpu", options=options).setup


def test_without_an_address_it_is_a_stand_in_that_never_goes_out():
    setup = setup_for(via="tpu-flag")
    assert (setup.fidelity, setup.network, setup.fixed_ports) == ("stand-in", False, (8466,))


@pytest.mark.parametrize("address", ["10.0.0.2:8466", "grpc://tpu-host:8466", "[::1]:8466"])
def test_with_an_address_only_the_client_runs(address):
    setup = setup_for(address=address)
    assert (setup.fidelity, setup.network, setup.capture_roles) == ("native", True, (Role.CLIENT,))


@pytest.mark.parametrize("address", ["my-tpu", "grpc://my-tpu", "--logdir=x:1", "a:1 b:2"])
def test_a_bare_name_never_reaches_the_client(address):
    with pytest.raises(BadInput, match="HOST:PORT"):
        setup_for(address=address)


def test_on_host_needs_a_tpu_and_no_address():
    assert setup_for(via="on-host").needs == (Ability.TPU,)
    with pytest.raises(BadInput, match="takes no address"):
        setup_for(via="on-host", address="localhost:1")


def test_the_stand_in_reads_a_session_request():
    inner = b"\x08\xe8\x07" + b"x" * 200
    message = field(1, inner) + field(2, b"/logs") + field(3, b"w0:8466") + field(3, b"w1") + field(4, b"run")
    assert tpu_wire.read_session_request(message) == (inner, "/logs", "w0", "run")


def test_the_stand_in_saves_every_file_of_a_response():
    response = b"\x38\x00" + field(3, b"events") + field(6, field(1, b"xplane.pb") + field(2, b"planes"))
    assert tpu_wire.read_profile_files(response) == {"trace": b"events", "xplane.pb": b"planes"}


@pytest.mark.parametrize("capture", [capture_from_stand_in, capture_from_address])
def test_no_program_of_it_can_claim_a_card(capture):
    context = Mock(options={"via": "client-api", "address": "localhost:1", "duration": "1"})
    context.probe.side_effect = InterruptedError
    with pytest.raises(InterruptedError):
        capture(context)
    assert context.probe.call_args.kwargs["env"]["CUDA_VISIBLE_DEVICES"] == "-1"
