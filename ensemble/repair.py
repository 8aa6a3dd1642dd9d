"""Zarr does not flush its descriptions to disk, so a power cut can empty one. A store keeps two of each."""

import json
from contextlib import suppress
from typing import Any

from scalebridge.ensemble.errors import RefusedError
from scalebridge.ensemble.folder import Folder

SPARE = ".ensemble.json"


def keep_spare(folder: Folder, store: str) -> None:
    """Of the root's description, which holds those of all arrays."""
    content = folder.read(f"{store}/zarr.json")
    if content and content != folder.read(SPARE):
        folder.write(SPARE, content)


def repair_descriptions(folder: Folder, store: str) -> None:
    root = _description(folder, f"{store}/zarr.json")
    if root is None and (root := _description(folder, SPARE)):
        _restore(folder, f"{store}/zarr.json", root)
    if root is None or "fingerprint" not in root.get("attributes", {}):
        return
    for name, kept in (root.get("consolidated_metadata") or {}).get("metadata", {}).items():
        if _description(folder, f"{store}/{name}/zarr.json") is None:
            own = {key: value for key, value in kept.items() if key != "consolidated_metadata"}
            _restore(folder, f"{store}/{name}/zarr.json", own)


def _description(folder: Folder, name: str) -> dict[str, Any] | None:
    content = folder.read(name)
    with suppress(ValueError):
        found = json.loads(content or b"")
        return found if isinstance(found, dict) and "node_type" in found else None
    return None


def _restore(folder: Folder, name: str, description: dict[str, Any]) -> None:
    try:
        folder.write(name, json.dumps(description, indent=2).encode())
    except OSError as error:
        raise RefusedError(f"{folder}/{name} is damaged, and cannot be repaired there ({error.strerror})") from error
