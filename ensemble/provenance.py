"""Which code and settings produced a result."""

import hashlib
import json
import platform
from collections.abc import Iterator, Mapping
from functools import cache
from importlib import metadata, resources
from importlib.resources.abc import Traversable
from typing import Any

_LIBRARIES = ("scalebridge", "numpy", "scipy", "numba", "zarr", "ray", "chaospy", "transportmaps")
# An editable install may keep these outside the package's own folder.
_FOLDERS = ("cluster", "configs", "ensemble", "geometry", "pipelines", "readers", "solvers", "surrogates")
_MODEL_FILES = ("model.json", "model.safetensors")


def versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: metadata.version(name) for name in _LIBRARIES}}


def fingerprint(identity: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()


@cache
def build() -> str:
    """The version with a digest of the source and the shipped model, since checkouts differ under one version."""
    packages = ["scalebridge", *(f"scalebridge.{folder}" for folder in _FOLDERS)]
    files = dict(pair for package in packages for pair in _files(resources.files(package), package))
    digest = hashlib.sha256()
    for name in sorted(files):
        digest.update(name.encode() + hashlib.sha256(files[name].read_bytes()).digest())
    return f"{metadata.version('scalebridge')}+{digest.hexdigest()[:10]}"


def _files(folder: Traversable, prefix: str) -> Iterator[tuple[str, Traversable]]:
    """What can be imported or loaded, which leaves out the copies that editors keep."""
    for entry in folder.iterdir():
        name = f"{prefix}.{entry.name}"
        if entry.is_dir() and entry.name.isidentifier():
            yield from _files(entry, name)
        elif entry.name in _MODEL_FILES or (entry.name.endswith(".py") and entry.name[:-3].isidentifier()):
            yield name, entry
