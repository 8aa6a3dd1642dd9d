"""Results in the input formats of other solvers."""

import json
from collections.abc import Iterator, Sequence

import numpy as np

from scalebridge.errors import InputError
from scalebridge.names import CellLayer, require_choice
from scalebridge.pipelines.export.solids import Material
from scalebridge.readers.materials import unit_factor
from scalebridge.solvers.materials.transport import Layer

# Abaqus has the shears in the order 12, 13, 23, and ours are 23, 13, 12.
_ABAQUS_ORDER = [0, 1, 2, 5, 4, 3]
_IN_A_LINE, _LONGEST_COMMENT = 8, 120
_LAYERS = {"positive": "Positive electrode", "negative": "Negative electrode", "separator": "Separator"}


def abaqus_cards(materials: Sequence[Material], unit: str) -> bytes:
    """Named SCALEBRIDGE if there is one, and else SCALEBRIDGE_1 and so on. CalculiX reads them too."""
    if (megapascals := unit_factor(unit, "MPa")) is None:
        raise InputError(f"the unit must be one of stress, such as MPa, GPa, Pa or psi, not {unit!r}")
    lines = ["** Material cards from Scalebridge.", _comment(f"Units: moduli and stresses are in {unit}.")]
    if any(each.elastic.ndim == 2 for each in materials):
        lines.append("** The directions 1, 2 and 3 are the array axes 0, 1 and 2.")
    for number, material in enumerate(materials, start=1):
        lines += [_comment(", ".join(filter(None, [material.case, material.which])))]
        lines += ["*MATERIAL, NAME=SCALEBRIDGE" + f"_{number}" * (len(materials) > 1), *_law(material, megapascals)]
    return "\n".join([*lines, ""]).encode()


def _law(material: Material, megapascals: float) -> Iterator[str]:
    if material.elastic.ndim == 1:
        yield from ("*ELASTIC, TYPE=ISOTROPIC", _numbers(material.elastic / [megapascals, 1]))
    else:
        entries = material.elastic[np.ix_(_ABAQUS_ORDER, _ABAQUS_ORDER)][np.tril_indices(6)] / megapascals
        yield "*ELASTIC, TYPE=ANISOTROPIC"
        yield from (_numbers(entries[first : first + _IN_A_LINE]) for first in range(0, len(entries), _IN_A_LINE))
    if material.plastic is not None:
        stress, hardening = material.plastic / megapascals
        yield from ("*PLASTIC", _numbers(np.array([stress, 0])), _numbers(np.array([stress + hardening, 1])))


def _numbers(values: np.ndarray) -> str:
    """Eight of these fit the 132 columns that CalculiX reads."""
    return ", ".join(f"{value + 0.0:.7E}" for value in values)


def _comment(text: str) -> str:
    """A user's label stays on its line, and in ASCII."""
    return f"** {text.encode('unicode_escape').decode()}"[:_LONGEST_COMMENT]


def pybamm_parameters(layer: Layer, name: CellLayer) -> bytes:
    """Both laws give the same transport, and PyBaMM's option `transport efficiency` chooses between them."""
    require_choice("layer", name, CellLayer)
    values = {
        "porosity": layer.porosity,
        "Bruggeman coefficient (electrolyte)": layer.bruggeman,
        "tortuosity factor (electrolyte)": layer.tortuosity,
    }
    return json.dumps({f"{_LAYERS[name]} {key}": value for key, value in values.items()}, indent=2).encode() + b"\n"
