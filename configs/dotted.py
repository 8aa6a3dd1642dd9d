"""Dotted keys in plain mappings, whose own keys may be numbers."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any


def parts_of(key: str) -> list[str]:
    """A point between digits is part of a number."""
    return re.split(r"(?<!\d)\.|\.(?!\d)", key)


def entry_named(entries: Mapping[Any, Any], typed: str) -> Any:
    """Its key for that text, as 85.0 is for `85`; the text itself if it has none."""
    for key in () if typed in entries else entries:
        with suppress(ValueError, TypeError):
            if float(key) == float(typed):
                return key
    return typed


def value_at(entries: Any, key: str) -> Any:
    """None if there is none."""
    for part in parts_of(key):
        entries = entries.get(entry_named(entries, part)) if isinstance(entries, Mapping) else None
    return entries


def with_entry(entries: Any, key: str, value: Any) -> dict[Any, Any]:
    """A copy with this one set."""
    copy, (first, *rest) = dict(entries) if isinstance(entries, Mapping) else {}, parts_of(key)
    name = entry_named(copy, first)
    return copy | {name: with_entry(copy.get(name), ".".join(rest), value) if rest else value}
