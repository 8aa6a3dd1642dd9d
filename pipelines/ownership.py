"""The one rule on overwriting: a command replaces only what it wrote itself, unchanged since, from the same input."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from scalebridge.ensemble.draft import Draft
from scalebridge.ensemble.errors import RefusedError
from scalebridge.ensemble.folder import Folder, partial_of, write_durably
from scalebridge.ensemble.locations import open_folder
from scalebridge.ensemble.store import has_store
from scalebridge.errors import RunFailed
from scalebridge.names import FigureName

Input = Mapping[str, Any]
"""What results were made from, as JSON."""

_RECORD = ".results.json"
_FIGURES = [f"figures/{name}.png" for name in get_args(FigureName)]
_REPORT = ["summary.json", "report.html", *_FIGURES]
_POSTERIOR = ["posterior.json", "posterior.csv"]
_OUTPUTS = {
    "run": _POSTERIOR,
    "calibrate": _POSTERIOR,
    "permeability": ["fields.vti", "fields.zarr/zarr.json", "fields.zarr/.zgroup", "fields.zarr/.zarray"],
}


class OtherResultsError(RefusedError):
    """The folder is taken, and another one would do."""


class _Record(BaseModel):
    command: str
    input: dict[str, Any] | None = None
    """None while it is unknown."""
    files: dict[str, list[str]] = {}
    """The digests that each may have: two, while it is being replaced."""


@dataclass(frozen=True)
class Destination:
    """Where a command's results go. A `run` is `upscale`, `generate` or `fe2`, which share a store."""

    folder: Folder
    command: str
    input: Input | None = None
    """None where the folder's own store or model sees to it that the input is the same."""
    earlier_input: Callable[[Folder], Input] | None = None
    """Works out the input from the results of a release that kept no record of it."""

    @classmethod
    def of_results(cls, folder: Folder) -> "Destination":
        """Of whichever command left a posterior there."""
        record = _record(folder)
        return cls(folder, record.command if record else "run" if has_store(folder) else "calibrate")

    def require_free(self) -> _Record:
        folder, record = self.folder, _record(self.folder)
        if record is None or (record.command != self.command and not record.files):
            record = _Record(command=self.command)
        if record.command != self.command or (self.command != "run" and has_store(folder)):
            raise OtherResultsError(f"{folder} holds the results of another command: choose another --out")
        for name in (*_REPORT, *_OUTPUTS.get(self.command, ())):
            content = folder.read(name)
            if content is not None and not _is_ours(name, content, record):
                why = "has been edited since it was written" if name in record.files else "is not from this command"
                raise RefusedError(f"{folder} already holds a {name} that {why}: move it, or choose another --out")
        if self.input is not None and (changed := self._changes(record)):
            raise OtherResultsError(
                f"{folder} holds the results of other input ({changed}): choose another --out, or delete them"
            )
        return record

    def reserve(self) -> None:
        """Before any long work, so that a folder that cannot be used is refused at once."""
        record = self.require_free()
        try:
            self._save(record)
        except OSError as error:
            raise _unwritable(self.folder, error) from error

    @contextmanager
    def drafted(self, claimed: bool = False) -> Iterator[Draft]:
        """What is written to the draft replaces the earlier results when the block ends without an error."""
        yield (draft := Draft())
        if claimed:
            self._publish(draft)
            return
        with self.folder.claim():
            self._publish(draft)

    def _publish(self, draft: Draft) -> None:
        record, entries = self.require_free(), draft.entries()
        # A store's description holds that of each array, so it stands for the whole.
        new = {
            name + "/zarr.json" * isinstance(each, dict): [
                _digest(each["zarr.json"] if isinstance(each, dict) else each)
            ]
            for name, each in entries.items()
        }
        known = record.input if self.input is None else _as_json(self.input)
        both = {name: list({*record.files.get(name, ()), *new.get(name, ())}) for name in record.files | new}
        try:
            self._save(_Record(command=self.command, input=known, files=both))
            self.folder.write_all(entries)
            for name in set(_FIGURES) & record.files.keys() - new.keys():
                self.folder.remove(name)
                del both[name]
            self._save(_Record(command=self.command, input=known, files=both | new))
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
    partial = partial_of(path)
    try:
        if os.path.lexists(path):
            raise FileExistsError(0, "File exists")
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


def _record(folder: Folder) -> _Record | None:
    with suppress(ValidationError):
        return _Record.model_validate_json(folder.read(_RECORD) or b"")
    # Version 1 kept none, and a copy may have lost it. A finished command's files then count as its own.
    command = (folder.read(".command") or b"").decode(errors="replace")
    command = command or ("run" if has_store(folder) else "train" if folder.read("model.json") else "")
    if not command or not (folder.read("summary.json") or folder.read("posterior.json")):
        return None
    contents = {name: folder.read(name) for name in (*_REPORT, *_OUTPUTS.get(command, ()))}
    return _Record(
        command=command, files={name: [_digest(each)] for name, each in contents.items() if each is not None}
    )


def _is_ours(name: str, content: bytes, record: _Record) -> bool:
    """As it was written, or as a crash leaves it."""
    if name not in record.files:
        return False
    if _digest(content) in record.files[name] or not content.strip(b"\0"):
        return True
    with suppress(ValueError):
        json.loads(content)
        return False
    return name.endswith(".json") and content.startswith(b"{")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _as_json(values: Input) -> dict[str, Any]:
    return json.loads(json.dumps(dict(values)))
