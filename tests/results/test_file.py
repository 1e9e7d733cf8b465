import json
from dataclasses import fields, replace
from datetime import date
from pathlib import Path

import pytest

from harness.errors import BadInput
from harness.model import Candidate, CellResult, Fidelity, Known, Outcome, Role, Shard, Stage, Verdict
from harness.results import file
from harness.results.file import cell_from_json, cell_to_json, read_results, write_results
from tests.support.results import PACKAGES, make_record, make_result, make_results

FIXTURES = Path(__file__).parent / "schema-1"

FULL = make_result(
    "serving/tf-2.15",
    "empty",
    stack=make_record(
        dating="release",
        requested=("tensorflow-cpu==2.15.1",),
        overrides=("wrapt==1.13.3",),
        image="tensorflow/serving:2.4.1",
        digest="sha256:ab",
        interpreter="venv/bin/python",
        candidates=(Candidate(replaces="xprof", kind="pin", source="xprof-nightly", digest="sha256:cd"),),
        platform="windows",
    ),
    scenario="serving",
    options={"logdir": "unmounted"},
    reason="stranded",
    detail="caf\u00e9 \udcff\nsecond line",
    fidelity=Fidelity.STAND_IN,
    injected="localize",
    events=3,
    views={"overview": "no-steps", "page": "unchecked"},
    facts={"client": "success"},
    expect=Verdict.REAL,
    known=Known(
        reason="not mounted",
        verdict=Verdict.EMPTY,
        stage=Stage.FILE,
        detail="caf",
        link="https://example.org/1",
        expires=date(2027, 1, 1),
    ),
    required=True,
    required_fidelity=Fidelity.NATIVE,
    flaky=True,
    attempts=(Outcome(verdict=Verdict.EMPTY, stage=Stage.FILE, reason="stranded"), Outcome(verdict=Verdict.REAL)),
    seconds=1.5,
    evidence=("cells/a/viewer.log",),
)
RESULTS = make_results(
    FULL, make_result(), suite="smoke", missing={"b": True}, shard=Shard(index=1, count=2, plan="p"), harness="1.0"
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "results.json"


def holding(**cell):
    return json.dumps({"schema": 1, "cells": [{"id": "a", "verdict": "real", **cell}]})


@pytest.mark.parametrize("compact", [False, True])
def test_everything_comes_back(path, compact):
    write_results(RESULTS, path, compact=compact)
    assert read_results(path) == read_results(path.parent) == RESULTS


@pytest.mark.parametrize("name", ["full.json", "compact.json"])
def test_files_of_the_released_schema_still_open(name):
    assert read_results(FIXTURES / name) == RESULTS


def test_no_key_of_the_released_schema_is_dropped_or_renamed():
    released = json.loads((FIXTURES / "full.json").read_bytes())["cells"][0]
    written = cell_to_json(FULL)
    assert {key: written[key] for key in released} == released
    assert written.keys() == {field.name for field in fields(CellResult)}
    assert cell_from_json(written) == FULL


def test_a_compact_cell_keeps_the_public_keys_and_its_main_packages(path):
    write_results(make_results(make_result()), path, compact=True)
    [cell] = json.loads(path.read_bytes())["cells"]
    public = "id scenario options stacks verdict stage reason detail fidelity events views expect required platform"
    assert cell.keys() == {*public.split(), "measured_at", "repro"}
    target = cell["stacks"]["target"]
    assert (target["python"], target["as_of"]) == ("3.11", "2024-04-01")
    assert target["packages"] == {name: version for name, version in PACKAGES.items() if name != "numpy"}


@pytest.mark.parametrize("compact", [False, True])
def test_a_cell_takes_one_line_and_equal_stacks_are_one_object(path, compact):
    write_results(make_results(make_result("a"), make_result("b")), path, compact=compact)
    lines = [line for line in path.read_text(encoding="utf-8").splitlines() if line.startswith('{"id"')]
    assert [json.loads(line.rstrip(","))["id"] for line in lines] == ["a", "b"]
    first, second = read_results(path).cells
    assert first.stacks[Role.TARGET] is second.stacks[Role.VIEWER]


def test_stacks_with_one_name_and_other_versions_stay_apart(path):
    newer = make_record(packages=PACKAGES | {"numpy": "2.0.0"})
    results = make_results(make_result("a"), replace(make_result("b"), stacks={Role.TARGET: newer}))
    write_results(results, path, compact=True)
    assert read_results(path) == results


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_handwritten_file_opens(path, encoding):
    stack = {"python": "3.11", "as_of": None, "packages": {"xprof": "2.24.4", "six": "1.17.0"}, "later": 1}
    text = holding(stacks={"viewer": stack, "later": 1}, detail=None, views={"overview": None}, seconds=2, later=[])
    path.write_text(text, encoding=encoding)
    [cell] = read_results(path).cells
    assert (cell.verdict, cell.detail, cell.views, cell.fidelity) == (Verdict.REAL, "", {}, Fidelity.NATIVE)
    assert cell.stacks[Role.VIEWER].name == "xprof==2.24.4"


REFUSALS = [
    ("", "cut short"),
    (holding()[:-3], "cut short"),
    ("[" * 100_000, "nested too deeply"),
    ("[]", "the top level must be an object"),
    ('{"cells": []}', "schema is missing"),
    ('{"schema": 1}', "cells is missing"),
    ('{"schema": 2, "cells": "of another shape"}', "has schema 2"),
    ('{"schema": 0, "cells": []}', "schema must be 1"),
    ('{"schema": true, "cells": []}', "schema must be a whole number"),
    ('{"schema": 1, "cells": [null]}', "cells[0] must be an object"),
    ('{"schema": 1, "cells": [], "shard": {"index": 3, "count": 2}}', "shard.index must be from 1 to 2"),
    ('{"schema": 1, "cells": [], "shard": {"index": 1, "count": 1000000000}}', "shard.count must be at most"),
    (json.dumps({"schema": 1, "cells": [{"id": "a", "verdict": "real"}] * 2}), "the cell a more than once"),
    (holding(id=""), "cells[0].id is missing"),
    (holding(verdict=None), "cells[0].verdict is missing"),
    (holding(verdict="fine"), "cells[0].verdict must be one of real, empty"),
    (holding(required="false"), "cells[0].required must be true or false"),
    (holding(evidence=[1]), "cells[0].evidence must be a list of texts"),
    (holding(known={"verdict": "empty", "expires": "soon"}), "cells[0].known.expires must be a date"),
    (holding(stacks={"target": {"python": 3.1}}), "cells[0].stacks.target.python must be text"),
    (holding(stacks={"target": {"lock": "gone"}}), "cells[0].stacks.target.lock must be a key"),
]


@pytest.mark.parametrize(("text", "why"), REFUSALS, ids=range(len(REFUSALS)))
def test_a_bad_file_is_refused_by_name(path, text, why):
    path.write_text(text, encoding="utf-8")
    with pytest.raises(BadInput) as refusal:
        read_results(path)
    assert str(refusal.value).startswith(f"{path}: ")
    assert why in str(refusal.value)


def test_a_file_that_is_absent_or_too_large_is_refused(path, monkeypatch):
    with pytest.raises(BadInput, match="cannot be read"):
        read_results(path)
    write_results(RESULTS, path)
    monkeypatch.setattr(file, "MAX_BYTES", 100)
    with pytest.raises(BadInput, match="at most"):
        read_results(path)
