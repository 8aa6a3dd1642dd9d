"""Scalebridge: from random microstructures to calibrated distributions of their effective properties."""

from scalebridge.clusters import scaling, specimen
from scalebridge.errors import InputError, RunFailed
from scalebridge.networks import compare, predict, train
from scalebridge.porous import cell, fe2, permeability
from scalebridge.studies import export, generate, load, open_ensemble, preset, report, status, upscale
from scalebridge.tables import calibrate

__all__ = [
    "InputError",
    "RunFailed",
    "calibrate",
    "cell",
    "compare",
    "export",
    "fe2",
    "generate",
    "load",
    "open_ensemble",
    "permeability",
    "predict",
    "preset",
    "report",
    "scaling",
    "specimen",
    "status",
    "train",
    "upscale",
]
