"""The user's own simulator as a function: a Python factory, or an external command."""

import importlib
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from scalebridge.configs.base import StudyError
from scalebridge.configs.custom import Simulator

_READ_BYTES = 2**22
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eEdD][-+]?\d+)?|[-+]?nan|[-+]?inf"


class SimulatorError(RuntimeError):
    """One call failed."""


def from_factory(simulator: Simulator) -> Callable[..., Any]:
    folder, top = str(simulator.folder), re.split("[.:]", simulator.factory or "")[0]
    importlib.invalidate_caches()
    if (spec := PathFinder.find_spec(top, [folder])) and spec.origin:
        sys.path[:] = [folder, *(place for place in sys.path if place != folder)]
        # In a notebook, a module of this name may be loaded from before an edit, or from another study.
        for name in [name for name in sys.modules if name.partition(".")[0] == top]:
            del sys.modules[name]
    elif folder not in sys.path:
        sys.path.append(folder)
    try:
        function = resolve_name(simulator.factory or "")(**simulator.options)
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise StudyError(f"cannot set up {simulator.factory} from {simulator.folder} ({cause})") from error
    if not callable(function):
        raise StudyError(f"{simulator.factory} must return the function that does one simulation")
    return function


def in_order(result: Any, names: Sequence[str]) -> list[float]:
    """A simulator may return a mapping from the names, or their values in order."""
    if isinstance(result, Mapping):
        if missing := [name for name in names if name not in result]:
            raise SimulatorError(f"the simulator returned {list(result)}, without {missing}")
        result = [result[name] for name in names]
    values = [float(value) for value in result] if hasattr(result, "__len__") else [float(result)]
    if len(values) != len(names):
        raise SimulatorError(f"the simulator returned {len(values)} numbers for the measurements {list(names)}")
    return values


class Command:
    """Each call runs in a folder of its own, with the template filled in, and reads `name = number` from the output."""

    def __init__(self, simulator: Simulator, names: Sequence[str], variables: Sequence[str]) -> None:
        self._simulator, self._names = simulator, names
        own = {path for path in simulator.files() if path != simulator.template}
        self._words = [
            str(simulator.folder / word) if simulator.folder / word in own else word for word in simulator.command
        ]
        if not shutil.which(self._words[0]):
            raise StudyError(f"the command {simulator.command[0]!r} is not on the PATH, or is not executable")
        environment = SandboxedEnvironment(undefined=jinja2.StrictUndefined, keep_trailing_newline=True)
        try:
            self._arguments = [environment.from_string(word) for word in self._words]
            self._template = simulator.template and environment.from_string(simulator.template.read_text("utf-8-sig"))
            self._rendered(dict.fromkeys(variables, 1))
        except (OSError, UnicodeError, jinja2.TemplateError) as error:
            known = ", ".join([*variables, *simulator.options])
            raise StudyError(f"cannot use the command's template ({error}); its variables are {known}") from error

    def _rendered(self, variables: Mapping[str, Any]) -> tuple[list[str], str | None]:
        template = self._simulator.template
        values = {**self._simulator.options, **variables, "input": template.name if template else ""}
        return [word.render(values) for word in self._arguments], self._template.render(
            values
        ) if self._template else None

    def __call__(self, variables: Mapping[str, Any]) -> list[float]:
        simulator = self._simulator
        arguments, text = self._rendered(variables)
        with (
            tempfile.TemporaryDirectory() as name,
            tempfile.TemporaryFile() as stdout,
            tempfile.TemporaryFile() as stderr,
        ):
            if simulator.template:
                (Path(name) / simulator.template.name).write_text(text or "", "utf-8")
            process = subprocess.Popen(
                arguments, cwd=name, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, process_group=0
            )
            try:
                process.wait(simulator.timeout)
            except subprocess.TimeoutExpired:
                raise SimulatorError(f"no result within the time limit of {simulator.timeout:g} s") from None
            finally:
                # The whole group, since a launcher script leaves its real work to a child.
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            if process.returncode:
                raise SimulatorError(
                    f"exit status {process.returncode}: {(_tail(stderr) or _tail(stdout)).strip()[-300:]}"
                )
            if not simulator.output:
                return self._parsed(_tail(stdout))
            with (Path(name) / simulator.output).open("rb") as output:
                return self._parsed(_tail(output))

    def _parsed(self, text: str) -> list[float]:
        """The last `name = 1.5` or `"name": 1.5` counts, so a solver's log and JSON both work."""
        values = []
        for name in self._names:
            found = re.findall(
                rf"(?<![\w.-]){re.escape(name)}[\"']?[ \t]*[=:][ \t]*({_NUMBER})?(,\d)?", text, re.IGNORECASE
            )
            if not found or not found[-1][0] or found[-1][1]:
                raise SimulatorError(
                    f"the output does not give `{name} = NUMBER` with a decimal point: {text.strip()[-200:]!r}"
                )
            values.append(float(found[-1][0].lower().replace("d", "e")))
        return values


def _tail(file: Any) -> str:
    file.seek(max(file.seek(0, os.SEEK_END) - _READ_BYTES, 0))
    return file.read().decode(errors="replace")
