"""Settings as an earlier release stored them, under today's keys."""

from collections.abc import Mapping
from typing import Any


def with_current_keys(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Version 1 called the moduli of a truss's bars `material`, and had one physics for porous media."""
    is_truss = "lattice" in settings
    added = {"physics": "diffusion"} if settings.get("kind") == "porous" else {}
    return added | {"bar_modulus" if key == "material" and is_truss else key: value for key, value in settings.items()}
