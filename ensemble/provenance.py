"""Which code produced a result."""

import hashlib
import platform
from functools import cache
from importlib import metadata, resources

_LIBRARIES = ("scalebridge", "numpy", "scipy", "numba", "zarr", "ray", "chaospy", "transportmaps")
_SOLVING_PACKAGES = ("geometry", "solvers", "ensemble", "cluster", "pipelines", "configs")


def versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: metadata.version(name) for name in _LIBRARIES}}


@cache
def build() -> str:
    """The version with a digest of the source, since two checkouts can differ under one version number."""
    digest = hashlib.sha256()
    folders = [resources.files(f"scalebridge.{package}") for package in _SOLVING_PACKAGES]
    while folders:
        for entry in sorted(folders.pop().iterdir(), key=lambda entry: entry.name):
            if entry.is_dir():
                folders.append(entry)
            elif entry.name.endswith(".py"):
                digest.update(entry.read_bytes())
    return f"{metadata.version('scalebridge')}+{digest.hexdigest()[:10]}"
