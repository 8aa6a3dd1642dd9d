"""From what a user gives as `--out` to a folder."""

import os
from pathlib import Path

from scalebridge.ensemble.folder import Folder, LocalFolder


def open_folder(location: str | os.PathLike[str]) -> Folder:
    if "://" in str(location):
        from scalebridge.ensemble.bucket import BucketFolder

        return BucketFolder(str(location).rstrip("/"))
    return LocalFolder(Path(location).expanduser().resolve())
