"""The one rule on overwriting: a command replaces only what it wrote itself, unchanged since, from the same input."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from scalebridge.ensemble.draft import Draft
from scalebridge.ensemble.errors import RefusedError
from scalebridge.ensemble.folder import Folder, partial_of, write_durably
from scalebridge.ensemble.locations import open_folder
from scalebridge.ensemble.store import has_store
from scalebridge.errors import RunFailed

Input = Mapping[str, Any]
"""What results were made from, as JSON."""


_RECORD = ".results.json"
_POSTERIOR = ["posterior.json", "posterior.csv", "densities", "energies", "specimen", "joint", "spread", "map"]
_LEARNING = ["loss", "streams", "cross"]
_OUTPUTS = {
    "run": [*_POSTERIOR, "macro", "budget", "sweep", "sensitivity"],
    "calibrate": [*_POSTERIOR, "update"],
    "permeability": ["fields.vti", "fields.zarr", "flow"],
    "stokes": ["fields.vti", "flow"],
    "stiffness": ["fields.vti", "stress"],
    "characterise": ["comparison.csv"],
    "cell": ["brownian", "flow"],
    "train": _LEARNING,
    "compare": _LEARNING,
    "scaling": ["scaling"],
}
"""The files and figures that each command may write, beside its summary and report."""
_SIGNS: dict[str, Callable[[bytes], object]] = {
    ".json": lambda content: _object(content),
    ".csv": lambda content: b"\r" not in content[:1000] and b";" not in content[-100:] and content.endswith(b"\n"),
    ".html": lambda content: b"Scalebridge" in content and content.rstrip().endswith(b"</html>"),
    # Matplotlib's, at 130 dots an inch.
    ".png": lambda content: b"Matplotlib" in content[:200] and (5118).to_bytes(4) * 2 in content[:200],
    ".vti": lambda content: content.startswith(b'<VTKFile type="ImageData" version="1.0"'),
    ".zarr": lambda content: b'"format_version"' in content,
}
"""Of our own files, where there is no record."""


class OtherResultsError(RefusedError):
    """The folder is taken, and another one would do."""


class _Record(BaseModel):
    command: str
    input: dict[str, Any] | None = None
    """None while it is unknown."""
    files: dict[str, list[str]] = {}
    """The digests that each may have: two, while it is being replaced."""
    made_from: str | None = None
    """A digest of all that the files depend on, if the same would give them again."""


@dataclass(frozen=True)
class Destination:
    """Where a command's results go. A `run` is `upscale`, `generate` or `fe2`, which share a store."""

    folder: Folder
    command: str
    input: Input | None = None
    """None where it cannot differ: for a report that is drawn again, and where a model's description sees to that."""
    earlier_input: Callable[[Folder], Input] | None = None
    """Works out the input from the results of a release that kept no record of it."""
    figures: Sequence[str] = ()
    """Those that it may write besides the command's usual ones."""
    changes: Callable[[Input, Input], str] | None = None
    """From the earlier input and this one to what forbids replacing the results, in words. By default, any change."""

    @classmethod
    def of_results(cls, folder: Folder) -> Destination:
        """Of whichever command left a posterior there."""
        record = _record(folder)
        return cls(folder, record.command if record else "run")

    def require_free(self) -> _Record:
        folder, record = self.folder, _record(self.folder)
        if record is None or (record.command != self.command and not record.files):
            record = _Record(command=self.command)
        if record.command != self.command or (self.command != "run" and has_store(folder)):
            raise OtherResultsError(f"{folder} holds the results of another command: choose another --out")
        for name in dict.fromkeys([*_outputs(self.command, self.figures), *record.files]):
            content, known = _content(folder, name), record.files.get(name)
            if content is not None and not (known and (_digest(content) in known or _is_damaged(name, content))):
                why = "has been edited since it was written" if name in record.files else "is not from this command"
                raise RefusedError(f"{folder} already holds a {name} that {why}: move it, or choose another --out")
        if self.input is not None and (changed := self._changes(record)):
            raise OtherResultsError(
                f"{folder} holds the results of other input ({changed}): choose another --out, or delete them"
            )
        return record

    def reserve(self, claimed: bool = False) -> None:
        """Before any long work, so that a folder that cannot be used is refused at once."""
        if not claimed:
            self.require_free()
        with nullcontext() if claimed else self.folder.claim():
            try:
                self._save(self.require_free())
            except OSError as error:
                raise _unwritable(self.folder, error) from error

    def holds(self, made_from: str) -> bool:
        """Whether the results with this digest are all here, as they were written."""
        record = _record(self.folder)
        if record is None or record.made_from != made_from:
            return False
        return all([_digest(_content(self.folder, name) or b"")] == own for name, own in record.files.items())

    @contextmanager
    def drafted(self, claimed: bool = False, made_from: str | None = None) -> Iterator[Draft]:
        """What is written to the draft replaces the earlier results when the block ends without an error."""
        yield (draft := Draft())
        with nullcontext() if claimed else self.folder.claim():
            self._publish(draft, made_from)

    def produce[Result](self, work: Callable[[], Result], publish: Callable[[Result, Draft], None]) -> Result:
        """Reserve the folder, do the work, and publish its result there."""
        self.reserve()
        result = work()
        with self.drafted() as draft:
            publish(result, draft)
        return result

    def _publish(self, draft: Draft, made_from: str | None) -> None:
        record, entries = self.require_free(), draft.entries()
        assert entries.keys() <= set(_outputs(self.command, self.figures))
        new = {
            name: [_digest(each if isinstance(each, bytes) else _store_content(each))] for name, each in entries.items()
        }
        known = record.input if self.input is None else _as_json(self.input)
        both = {name: list({*record.files.get(name, ()), *new.get(name, ())}) for name in record.files | new}
        try:
            self._save(_Record(command=self.command, input=known, files=both))
            self.folder.write_all(entries)
            for name in [name for name in record.files.keys() - new.keys() if name.startswith("figures/")]:
                self.folder.remove(name)
                del both[name]
            self._save(_Record(command=self.command, input=known, files=both | new, made_from=made_from))
        except OSError as error:
            raise _unwritable(self.folder, error) from error

    def _save(self, record: _Record) -> None:
        self.folder.write(_RECORD, record.model_dump_json().encode())

    def _changes(self, record: _Record) -> str:
        if not any(self.folder.read(name) for name in record.files.keys() & {"summary.json", "posterior.json"}):
            return ""
        earlier, now = record.input, _as_json(self.input or {})
        if earlier is None and self.earlier_input:
            with suppress(ValueError, KeyError):
                earlier = _as_json(self.earlier_input(self.folder))
        if earlier is None:
            return "of which there is no record"
        if self.changes:
            return self.changes(earlier, now)
        changed = [key for key in earlier if earlier[key] != now.get(key)]
        return f"not the same {', '.join(changed)}" if changed else ""


def first_free(base: str, save: Callable[[Folder], None]) -> str:
    """For a folder that the user did not name: `base`, or else `base-2` and so on, whichever takes the results."""
    for number in count(1):
        location = base + f"-{number}" * (number > 1)
        with suppress(OtherResultsError):
            save(open_folder(location))
            break
    return location


def require_absent(folder: Folder, *names: str) -> None:
    for name in names:
        if folder.read(name) is not None:
            raise RefusedError(f"{folder} already holds a {name} that this run would overwrite: choose another --out")


def write_new(path: Path, content: bytes) -> None:
    """A single file cannot show who wrote it, so it is never replaced."""
    if os.path.lexists(path):
        raise _unwritable(path, FileExistsError(0, "File exists"))
    partial = partial_of(path)
    try:
        write_durably(partial, content)
        # This fails if another program has made the file meanwhile.
        path.touch(exist_ok=False)
        partial.replace(path)
    except OSError as error:
        raise _unwritable(path, error) from error
    finally:
        with suppress(OSError):
            partial.unlink()


def _unwritable(target: object, error: OSError) -> Exception:
    if isinstance(
        error, FileExistsError | FileNotFoundError | NotADirectoryError | IsADirectoryError | PermissionError
    ):
        return RefusedError(f"cannot write to {target} ({error.strerror}): choose another --out")
    return RunFailed(f"cannot write to {target}: {error.strerror or error}")


def _content(folder: Folder, name: str) -> bytes | None:
    """For a Zarr store: its description, and a digest of each of its files."""
    if not name.endswith(".zarr"):
        return folder.read(name)
    return _store_content({key: folder.read(f"{name}/{key}") or b"" for key in folder.files(name)}) or None


def _store_content(files: Mapping[str, bytes]) -> bytes:
    return files.get("zarr.json", b"") + "".join(key + _digest(files[key]) for key in sorted(files)).encode()


def _record(folder: Folder) -> _Record | None:
    with suppress(ValidationError):
        return _Record.model_validate_json(folder.read(_RECORD) or b"")
    # Version 1 kept none, and a copy may have lost it. What looks like a finished command's own then counts as that.
    summary, posterior = (_object(folder.read(name)) for name in ("summary.json", "posterior.json"))
    command = (folder.read(".command") or b"").decode(errors="replace")
    if "format_version" in posterior:
        command = "calibrate" if posterior.get("kind") in ("table", "update") else "run"
    elif not command and has_store(folder):
        command = "run" if summary.keys() & {"discharge", "format_version"} else ""
    elif not command and "format_version" in _object(folder.read("model.json")):
        command = "train"
    if command not in _OUTPUTS or not (summary or posterior):
        return None
    contents = {name: _content(folder, name) for name in _outputs(command)}
    own = {name: [_digest(each)] for name, each in contents.items() if each is not None and _looks_ours(name, each)}
    return _Record(command=command, files=own)


def _outputs(command: str, figures: Sequence[str] = ()) -> list[str]:
    return [
        "summary.json",
        "report.html",
        *(each if "." in each else f"figures/{each}.png" for each in (*_OUTPUTS[command], *figures)),
    ]


def _object(content: bytes | None) -> dict[str, Any]:
    with suppress(ValueError):
        return dict(json.loads(content or b"").items()) if (content or b"").startswith(b"{") else {}
    return {}


def _looks_ours(name: str, content: bytes) -> bool:
    return _is_damaged(name, content) or bool(_SIGNS[Path(name).suffix](content))


def _is_damaged(name: str, content: bytes) -> bool:
    """As a crash leaves a file: empty, zeroed, or cut short."""
    if not content.strip(b"\0"):
        return True
    try:
        json.loads(content.decode(errors="replace") if name.endswith(".json") else "{}")
    except json.JSONDecodeError as error:
        return content.startswith(b"{") and error.msg != "Extra data" and not content.rstrip().endswith(b"}")
    return False


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _as_json(values: Input) -> dict[str, Any]:
    return json.loads(json.dumps(dict(values)))
