"""Reading and writing `results.json`."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path

from harness.errors import BadInput
from harness.files import write_atomically
from harness.model import CellResult, Results, Shard
from harness.results.cells import EXTRAS, cell_from_json, cell_to_json, read_cell
from harness.results.fields import Fields
from harness.results.stacks import StackReader, StackSharer, StackWriter

__all__ = ["RESULTS_FILE", "SCHEMA", "cell_from_json", "cell_to_json", "read_results", "results_file", "write_results"]

RESULTS_FILE = "results.json"
SCHEMA = 1
MAX_BYTES = 2**30
MAX_SHARDS = 100_000

_encode = json.JSONEncoder(separators=(",", ":")).encode


def results_file(path: Path) -> Path:
    """A run's folder stands for the results file in it."""
    return path / RESULTS_FILE if path.is_dir() else path


def read_results(path: Path) -> Results:
    path = results_file(path)
    try:
        return _results(Fields(_load(path)))
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None
    except RecursionError:
        raise BadInput(f"{path}: nested too deeply to be a results file") from None


def write_results(results: Results, path: Path, *, compact: bool = False) -> None:
    """One cell a line, so that diffs can be read. `compact` writes each lock once, and not in every cell."""
    stacks = StackWriter(compact=compact)
    head = {
        "schema": SCHEMA,
        "harness": results.harness,
        "suite": results.suite,
        "shard": results.shard and asdict(results.shard),
        "missing": dict(results.missing),
    }
    parts = [f'"{key}":{_encode(value)}' for key, value in head.items()]
    parts.append(f'"cells":[{_lines(_encoded(results.cells, stacks, compact))}]')
    if compact:
        locks = (f'"{key}":{_encode(lock)}' for key, lock in sorted(stacks.locks.items()))
        parts.append(f'"locks":{{{_lines(locks)}}}')
    write_atomically(path, f"{{{_lines(parts)}}}\n")


def _encoded(cells: Iterable[CellResult], stacks: StackWriter, compact: bool) -> Iterator[str]:
    for cell in cells:
        whole = cell_to_json(cell, stacks)
        yield _encode({key: value for key, value in whole.items() if value or key not in EXTRAS} if compact else whole)


def _lines(items: Iterable[str]) -> str:
    return "\n{}\n".format(",\n".join(items))


def _load(path: Path) -> object:
    try:
        if path.is_char_device() or path.stat().st_size > MAX_BYTES:
            raise BadInput(f"a results file is an ordinary file of at most {MAX_BYTES >> 30} GiB")
        return json.loads(path.read_bytes(), object_hook=StackSharer())
    except OSError as error:
        raise BadInput(f"cannot be read ({error.strerror}); give the results.json that a run wrote") from None
    except ValueError as error:
        raise BadInput(f"is cut short, or is not JSON ({error}); give the results.json that a run wrote") from None


def _results(fields: Fields) -> Results:
    schema = fields.need("schema", int)
    if schema > SCHEMA:
        raise BadInput(f"has schema {schema}, and this profmatrix reads schema {SCHEMA}; upgrade profmatrix")
    if schema != SCHEMA:
        raise fields.wrong("schema", str(SCHEMA))
    fields.need("cells", list)
    stacks, shard = StackReader(fields.child("locks")), fields.child("shard")
    cells = tuple(read_cell(cell, stacks) for cell in fields.children("cells"))
    if repeated := [name for name, count in Counter(cell.id for cell in cells).items() if count > 1]:
        raise BadInput(f"holds the cell {repeated[0]} more than once; join results with `profmatrix merge`")
    return Results(
        cells=cells,
        suite=fields.maybe("suite", str),
        missing=fields.table("missing", bool),
        shard=_shard(shard) if shard else None,
        harness=fields.get("harness", ""),
    )


def _shard(fields: Fields) -> Shard:
    shard = Shard(index=fields.need("index", int), count=fields.need("count", int), plan=fields.get("plan", ""))
    if shard.count > MAX_SHARDS:
        raise fields.wrong("count", f"at most {MAX_SHARDS}")
    if not 1 <= shard.index <= shard.count:
        raise fields.wrong("index", f"from 1 to {shard.count}")
    return shard
