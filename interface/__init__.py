"""Scalebridge: from random microstructures to calibrated distributions of their effective properties."""

from scalebridge.errors import InputError, RunFailed
from scalebridge.images import permeability
from scalebridge.studies import export, generate, load, open_ensemble, preset, report, status, upscale

__all__ = [
    "InputError",
    "RunFailed",
    "export",
    "generate",
    "load",
    "open_ensemble",
    "permeability",
    "preset",
    "report",
    "status",
    "upscale",
]
