"""A user's external program as a function."""

import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Any
from weakref import WeakSet

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from scalebridge.configs.base import StudyError
from scalebridge.configs.custom import Simulator
from scalebridge.ensemble.programs import Keeper, Killed, fate
from scalebridge.pipelines.simulators.files import NamedFiles
from scalebridge.readers.printed import end_of, read_printed

_SENT_FROM_OUTSIDE = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGKILL)


class SimulatorError(RuntimeError):
    """One call failed."""


class Command:
    """Each call runs in a folder of its own, with the template filled in, and reads `name = number` from the output."""

    def __init__(
        self, simulator: Simulator, names: Sequence[str], variables: Sequence[str], limit: float | None
    ) -> None:
        self._simulator, self._names, self._limit = simulator, names, limit
        self._idle: list[Keeper] = []
        self._keepers: WeakSet[Keeper] = WeakSet()
        self._lock, self._is_closed = Lock(), False
        self._files = NamedFiles(simulator)
        if not shutil.which(self._files.program):
            raise StudyError(f"the command {simulator.command[0]!r} is not on the PATH, or is not executable")
        environment = SandboxedEnvironment(undefined=jinja2.StrictUndefined, keep_trailing_newline=True)
        try:
            self._arguments = [environment.from_string(word) for word in simulator.command]
            self._template = simulator.template and environment.from_string(simulator.template.read_text("utf-8-sig"))
            self._rendered(dict.fromkeys(variables, 1))
        except (OSError, UnicodeError, jinja2.TemplateError) as error:
            known = ", ".join([*variables, *simulator.options])
            raise StudyError(f"cannot use the command's template ({error}); its variables are {known}") from error

    def _rendered(self, variables: Mapping[str, Any]) -> tuple[list[str], str | None]:
        template = self._simulator.template
        values = {**self._simulator.options, **variables, "input": template.name if template else ""}
        text = self._template.render(values) if self._template else None
        return [word.render(values) for word in self._arguments], text

    def __call__(self, variables: Mapping[str, Any]) -> list[float]:
        """Threads may call it at the same time. A program that something else has killed gets a second try."""
        with suppress(Killed):
            return self._run(variables)
        return self._run(variables)

    def close(self) -> None:
        """End the calls that other threads are making, and refuse any more."""
        with self._lock:
            self._is_closed = True
        for keeper in list(self._keepers):
            keeper.close()

    def _keeper(self) -> Keeper:
        with self._lock:
            if self._is_closed:
                raise SimulatorError("the run has stopped")
            self._keepers.add(keeper := self._idle.pop() if self._idle else Keeper())
        return keeper

    def _run(self, variables: Mapping[str, Any]) -> list[float]:
        simulator, keeper = self._simulator, self._keeper()
        arguments, text = self._rendered(variables)
        with keeper.call() as folder:
            work, stdout, stderr = folder / "work", folder / "stdout", folder / "stderr"
            work.mkdir()
            self._files.require_unchanged()
            arguments = self._files.provided(work, arguments, text)
            keeper.start(arguments, cwd=work, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr)
            try:
                status = keeper.wait(self._limit)
            except TimeoutError:
                raise SimulatorError(f"no result within the time limit of {self._limit:g} s") from None
            finally:
                self._files.require_unchanged()
            if status:
                error = Killed if -status in _SENT_FROM_OUTSIDE else SimulatorError
                raise error(f"{fate(status)}: {_last_words(stderr) or _last_words(stdout)}")
            if simulator.output and not (work / simulator.output).is_file():
                raise SimulatorError(f"the program wrote no {simulator.output}: {_last_words(stderr)}")
            values = read_printed(work / simulator.output if simulator.output else stdout, self._names)
        self._idle.append(keeper)
        return values


def _last_words(path: Path) -> str:
    return end_of(path)[0].strip()[-300:]
