"""Moduli and elastic phases as users type them."""

import re
import unicodedata
from collections.abc import Sequence

from scalebridge.lengths import DARCY
from scalebridge.readers.errors import ReadError

MEGAPASCALS = {"pa": 1e-6, "kpa": 1e-3, "mpa": 1.0, "gpa": 1e3, "psi": 0.00689475729, "ksi": 6.89475729}
MEGAPASCALS |= {"n/mm2": 1.0, "kn/mm2": 1e3, "mn/m2": 1.0, "n/m2": 1e-6}

_SQUARE_METRES = {"m2": 1.0, "cm2": 1e-4, "mm2": 1e-6, "μm2": 1e-12, "um2": 1e-12, "nm2": 1e-18}
_SQUARE_METRES |= {"d": DARCY, "darcy": DARCY, "md": DARCY / 1000, "millidarcy": DARCY / 1000}

TypedPhase = str | Sequence[float | str] | None
"""Young's modulus and Poisson's ratio, as in `(25000, 0.2)` or `"25GPa,0.2"`; or `"void"`."""

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_PHASE = re.compile(rf"({_NUMBER}) *({'|'.join(MEGAPASCALS)})? *[,; ] *({_NUMBER})")


def unit_factor(given: str, wanted: str) -> float | None:
    """Between two units of stress or of permeability, or any that are the same. None if they do not go together."""
    given, wanted = (re.sub(r"[\s^]", "", unicodedata.normalize("NFKC", each).casefold()) for each in (given, wanted))
    ratios = (each[given] / each[wanted] for each in (MEGAPASCALS, _SQUARE_METRES) if given in each and wanted in each)
    return 1.0 if given == wanted else next(ratios, None)


def young_and_poisson(phase: TypedPhase) -> tuple[float, float]:
    """In MPa; zeros for a void."""
    text = ",".join(map(str, phase)) if isinstance(phase, list | tuple) else str(phase)
    plain = text.strip("() ").lower().replace("²", "2").replace("−", "-")
    if plain in ("void", "none"):
        return 0.0, 0.0
    if not (match := _PHASE.fullmatch(plain)):
        raise ReadError(f"a phase is `void`, or E,NU with decimal points, as in 25000,0.2 or 25GPa,0.2; not {text!r}")
    return float(match[1]) * MEGAPASCALS[match[2] or "mpa"], float(match[3])
