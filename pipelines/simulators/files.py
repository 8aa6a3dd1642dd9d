"""The files that a command names, of which each call gets its own."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from scalebridge.configs.base import StudyError
from scalebridge.configs.custom import Simulator
from scalebridge.ensemble.errors import RefusedError

LARGEST_COPY_BYTES = 2**28
_SCRIPTS = {".py", ".pyz", ".sh", ".bash", ".jl", ".m", ".r", ".pl", ".rb", ".js", ".lua", ".tcl", ".jar", ".exe"}


class NamedFiles:
    """Programs stay where they are, since they look for their parts beside themselves. So do very large files."""

    def __init__(self, simulator: Simulator) -> None:
        if (output := Path(simulator.output or "")).is_absolute() or ".." in output.parts:
            raise StudyError(
                f"all calls would share the output {output}: name a file in the folder that a call runs in"
            )
        self._simulator = simulator
        self._stamps = {path: _stamp(path) for path in simulator.files()}
        self._named = {
            place: path
            for place, word in enumerate(simulator.command)
            if (path := simulator.folder / word) in self._stamps
        }
        self._shared = {place for place, path in self._named.items() if not place or _stays(path)}
        self.program = str(self._named.get(0, simulator.command[0]))

    def provided(self, work: Path, words: Sequence[str], filled: str | None) -> list[str]:
        """Put the copies and the filled template into `work`, and give the words that name them there."""
        simulator, words = self._simulator, list(words)
        template = simulator.template
        for place, path in self._named.items():
            if template and path.samefile(template):
                words[place] = words[place] if self._own(work, path) == work / words[place] else f"./{template.name}"
            elif simulator.output and self._own(work, path) == work / simulator.output:
                # An earlier result must not pass for this call's.
                words[place] = str(work / simulator.output)
            elif place in self._shared:
                words[place] = str(path)
            else:
                words[place] = str(shutil.copyfile(path, self._own(work, path)))
                Path(words[place]).chmod(path.stat().st_mode | 0o200)
        for path in {work / template.name, self._own(work, template)} if template else ():
            path.write_text(filled or "", "utf-8")
            path.chmod(0o700)
        return words

    def require_unchanged(self) -> None:
        for path, stamp in self._stamps.items():
            if _stamp(path) != stamp:
                raise RefusedError(
                    f"{path} has changed during the run, and all calls share it. If the program writes it, "
                    "name a file in the command that does not exist beside the study"
                )

    def _own(self, work: Path, path: Path) -> Path:
        """The call's place for a file of the study's folder, or of one outside it."""
        parts = Path(os.path.relpath(path, self._simulator.folder)).parts
        own = work.joinpath(*("outside" if part == ".." else part for part in parts))
        own.parent.mkdir(parents=True, exist_ok=True)
        return own


def _stays(path: Path) -> bool:
    with path.open("rb") as file:
        is_program = path.suffix.lower() in _SCRIPTS or file.read(4).startswith((b"#!", b"\x7fELF"))
    return is_program or path.stat().st_size > LARGEST_COPY_BYTES


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_size, path.stat().st_mtime_ns) if path.exists() else None
