"""Folders for results that are quick to make again, and so are replaced rather than resumed."""

import os

from scalebridge.ensemble.folder import Folder, open_folder
from scalebridge.errors import InputError
from scalebridge.pipelines.generate import refuse_to_overwrite

_MARKER = ".command"


def result_folder(location: str | os.PathLike[str], command: str, *own_files: str) -> Folder:
    """A command may replace what it wrote itself, and nothing else."""
    folder = open_folder(location)
    if folder.read(_MARKER) != command.encode():
        refuse_to_overwrite(folder, _MARKER, *own_files)
        try:
            folder.write(_MARKER, command.encode())
        except OSError as error:
            raise InputError(f"cannot write to {folder} ({error.strerror}): choose another --out") from error
    return folder
