"""Settings as an earlier release stored them, under today's keys."""

from collections.abc import Mapping
from typing import Any


def with_current_keys(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Version 1 called the moduli of a truss's bars `material`, and had only diffusion on pixels for porous media."""
    is_truss = "lattice" in settings
    is_diffusion = settings.get("kind") == "porous" and settings.get("physics", "diffusion") == "diffusion"
    added = {"physics": "diffusion", "faces": "pixels"} if is_diffusion else {}
    return added | {"bar_modulus" if key == "material" and is_truss else key: value for key, value in settings.items()}
