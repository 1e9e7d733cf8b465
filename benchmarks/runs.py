"""The rows that run real releases: the harness beside the plain noxfile, and beside the floor."""

import json
import shutil
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path

from benchmarks.downloads import Downloads, Recipe
from benchmarks.figures import Figures, Sample, Unsound
from benchmarks.lab import PROFMATRIX, Lab
from benchmarks.work import JOBS, Pair, Work, names_in, stacks_named, write_matrix
from harness.envs.store import EnvStore
from harness.model import Role
from harness.results.file import read_results

_NOXFILE = Path(__file__).parent / "plain" / "noxfile.py"


class Runs:
    def __init__(self, lab: Lab, downloads: Downloads, figures: Figures, work: Work, repeat: int) -> None:
        self._lab = lab
        self._downloads = downloads
        self._figures = figures
        self._work = work
        self._repeat = repeat
        self._first: tuple[Sample, Path] | None = None

    def grid(self) -> None:
        self._figures.take("grid/harness", lambda: self._first_run()[0])
        self._figures.take("grid/nox-uv", lambda: self._nox("uv", self._work.grid_pairs))
        self._figures.check_agreement("grid/harness", "grid/nox-uv")

    def separate(self) -> None:
        pairs = self._work.separate_pairs
        self._figures.take("separate/harness", lambda: self._from_cold(pairs)[0])
        self._figures.take("separate/nox-uv", lambda: self._nox("uv", pairs))
        self._figures.take("separate/nox-pip", lambda: self._nox("pip", pairs))
        self._figures.check_agreement("separate/harness", "separate/nox-uv", "separate/nox-pip")

    def kept(self) -> None:
        for times in range(1, self._repeat + 1):  # In turns, so that a change in the machine falls on both.
            self._figures.take("kept/harness", lambda: self._again("--fresh"), times)
            self._figures.take("kept/floor", self._floor, times)
        self._figures.check_agreement("kept/harness", "kept/floor")

    def rerun(self) -> None:
        self._figures.take("grid/harness", lambda: self._first_run()[0])
        self._figures.take("rerun/harness", self._again, self._repeat)
        self._figures.check_agreement("grid/harness", "rerun/harness")

    def _first_run(self) -> tuple[Sample, Path]:
        """The grid from cold, and the cache that it leaves. It runs once, whichever row asks first."""
        self._first = self._first or self._from_cold(self._work.grid_pairs)
        return self._first

    def _from_cold(self, pairs: Sequence[Pair]) -> tuple[Sample, Path]:
        self._downloads.warm(names_in(pairs))
        cache = self._downloads.empty_cache()
        return self._harness(pairs, cache), cache

    def _again(self, *args: str) -> Sample:
        return self._harness(self._work.grid_pairs, self._first_run()[1], *args)

    def _harness(self, pairs: Sequence[Pair], cache: Path, *args: str) -> Sample:
        folder = self._lab.new_folder()
        matrix = write_matrix(folder / "matrix.yaml", pairs)
        command = [*PROFMATRIX, "run", f"--matrix={matrix}", f"--out={folder / 'out'}", f"--jobs={JOBS}", *args]
        sample, _ = self._lab.time(command, env={"PROFMATRIX_CACHE": str(cache)})
        verdicts = {
            f"{cell.stacks[Role.TARGET].name}+{cell.stacks[Role.VIEWER].name}": str(cell.verdict)
            for cell in read_results(folder / "out").cells
        }
        return replace(sample, answers=verdicts)

    def _floor(self) -> Sample:
        store, folder = EnvStore(self._first_run()[1]), self._lab.new_folder()
        with ExitStack() as held:
            roots = [
                f"{name}={held.enter_context(store.use(store.resolve(stack))).root}"
                for name, stack in stacks_named(self._work.grid).items()
            ]
            command = [sys.executable, "-m", "benchmarks.plain.floor", str(JOBS), str(folder), *roots]
            sample, _ = self._lab.time(command, isolated=True)
        return replace(sample, answers=_verdicts_in(folder))

    def _nox(self, installer: str, pairs: Sequence[Pair]) -> Sample:
        recipes = self._downloads.warm(names_in(pairs))
        if installer == "pip":
            self._downloads.warm_pip(list(recipes.values()))
        else:  # Its uv may read other indexes than the harness's, and so other entries of the cache.
            self._sessions(installer, [(name, name) for name in recipes], recipes, warming=True)
        return self._sessions(installer, pairs, recipes)

    def _sessions(
        self, installer: str, pairs: Sequence[Pair], recipes: Mapping[str, Recipe], *, warming: bool = False
    ) -> Sample:
        folder = self._lab.new_folder()
        (folder / "verdicts").mkdir()
        stacks = {name: asdict(recipe) for name, recipe in recipes.items()}
        job = {"installer": installer, "stacks": stacks, "cells": pairs, "verdicts": str(folder / "verdicts")}
        (folder / "job.json").write_text(json.dumps(job), encoding="utf-8")
        command = [sys.executable, "-m", "nox", f"--noxfile={_NOXFILE}", f"--envdir={folder / 'envs'}"]
        command += [f"--parallel={JOBS}", "--stop-on-first-error", "--error-on-missing-interpreters"]
        env = {"BENCHMARK_JOB": str(folder / "job.json"), "UV_OFFLINE": "0" if warming else "1"}
        sample, _ = self._lab.time(command + ["--", "install-only"] * warming, isolated=not warming, env=env)
        sample = replace(sample, answers=_verdicts_in(folder))
        shutil.rmtree(folder)
        if not warming and len(sample.answers) != len(pairs):
            raise Unsound(f"nox with {installer} judged {len(sample.answers)} of {len(pairs)} cells")
        return sample


def _verdicts_in(folder: Path) -> dict[str, str]:
    return {path.name: path.read_text(encoding="utf-8") for path in sorted((folder / "verdicts").iterdir())}
