"""The one rule on overwriting: a command replaces only what that same command wrote.

A run knows its folder by the store in it, a training by the model's description, and any other command by a marker.
"""

import os
from pathlib import Path

from scalebridge.ensemble.errors import RefusedError
from scalebridge.ensemble.folder import Folder
from scalebridge.ensemble.locations import open_folder

_RESULT_FILES = ("study.yaml", "summary.json", "report.html", "posterior.json", "posterior.csv")
_MARKER = ".command"


def require_own_or_free(folder: Folder, is_own: bool, *other_files: str) -> None:
    for name in () if is_own else (*_RESULT_FILES, *other_files):
        if folder.read(name) is not None:
            raise RefusedError(f"{folder} already holds a {name} that this run would overwrite: choose another --out")


def marked_folder(location: str | os.PathLike[str], command: str, *other_files: str) -> Folder:
    """For results that are quick to make again, and so are replaced rather than resumed."""
    folder = open_folder(location)
    require_own_or_free(folder, folder.read(_MARKER) == command.encode(), _MARKER, *other_files)
    try:
        folder.write(_MARKER, command.encode())
    except OSError as error:
        raise RefusedError(f"cannot write to {folder} ({error.strerror}): choose another --out") from error
    return folder


def write_new(path: Path, content: bytes) -> None:
    """A single file cannot show who wrote it, so it is never replaced."""
    try:
        with path.open("xb") as file:
            file.write(content)
    except OSError as error:
        raise RefusedError(f"cannot create {path} ({error.strerror}): choose another --out") from error
