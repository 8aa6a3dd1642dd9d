"""The version of each kind of file that this release writes. It reads all earlier ones."""

from scalebridge.errors import InputError

VERSIONS = {"store": 1, "posterior": 2, "fields": 1, "model": 1}


def require_readable(kind: str, version: int, origin: object) -> None:
    if version > VERSIONS[kind]:
        raise InputError(f"{origin} has {kind} format {version}, newer than this release reads: upgrade Scalebridge")
