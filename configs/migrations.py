"""Settings as an earlier release stored them, under today's keys."""

from collections.abc import Mapping
from typing import Any


def with_current_keys(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Version 1 called the moduli of a truss's bars `material`."""
    is_truss = "lattice" in settings
    return {"bar_modulus" if key == "material" and is_truss else key: value for key, value in settings.items()}
