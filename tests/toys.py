"""A trivial experiment whose right answer is known, and which can be told to misbehave."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from scalebridge.configs.base import Study
from scalebridge.ensemble.experiment import Layout, Output, realisation_rng
from scalebridge.ensemble.locations import open_folder
from scalebridge.pipelines.runs import claimed_run
from scalebridge.pipelines.workers import RunOptions


@dataclass(frozen=True)
class Toy:
    chunk: int = 4
    failing: tuple = ()
    seconds: float = 0.0
    mishap: str = ""
    """`die` or `hang` at realisation 9, the first time only; `always die` every time."""
    scratch: str = ""

    @property
    def layout(self):
        outputs = {"value": Output({"part": 2}, "mm", "two random numbers")}
        return Layout(
            outputs, self.chunk, "size", {"size": [1, 2], "part": ["a", "b"]}, seconds=self.seconds / self.chunk
        )

    def prepare(self):
        return self.solve

    def solve(self, case, numbers):
        time.sleep(self.seconds)
        if set(numbers) & set(self.failing):
            raise ArithmeticError("no equilibrium")
        if self.scratch:
            with (Path(self.scratch) / "solved").open("a") as log:
                log.writelines(f"{case} {number} {os.environ.get('TOY_NODE', os.getpid())}\n" for number in numbers)
        trigger = Path(self.scratch) / "happened"
        if self.mishap and case == 0 and 9 in numbers and (self.mishap == "always die" or not trigger.exists()):
            trigger.touch()
            time.sleep(3600) if self.mishap == "hang" else os._exit(1)
        return {"value": [realisation_rng(0, number, case).random(2) for number in numbers]}


def expected(count):
    return np.array([[realisation_rng(0, number, case).random(2) for number in range(count)] for case in range(2)])


def solved(scratch):
    """(case, realisation, worker) of every solve so far."""
    path = Path(scratch) / "solved"
    return [tuple(line.split()) for line in path.read_text().splitlines()] if path.exists() else []


def fill(folder, count, toy=None, options=None, **settings):
    study = Study(**{"kind": "toy", "realisations": count, "workers": 0, **settings})
    with claimed_run(study, toy or Toy(), open_folder(folder), options or RunOptions()) as run:
        run.fill(count)
        return run.record
