"""Moduli and elastic phases as users type them."""

import re
from collections.abc import Sequence

from scalebridge.readers.errors import ReadError

MEGAPASCALS = {"pa": 1e-6, "kpa": 1e-3, "mpa": 1.0, "gpa": 1e3, "psi": 0.00689475729, "ksi": 6.89475729}
MEGAPASCALS |= {"n/mm2": 1.0, "kn/mm2": 1e3, "mn/m2": 1.0, "n/m2": 1e-6}

TypedPhase = str | Sequence[float | str] | None
"""Young's modulus and Poisson's ratio, as in `(25000, 0.2)` or `"25GPa,0.2"`; or `"void"`."""

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_PHASE = re.compile(rf"({_NUMBER}) *({'|'.join(MEGAPASCALS)})? *[,; ] *({_NUMBER})")


def young_and_poisson(phase: TypedPhase) -> tuple[float, float]:
    """In MPa; zeros for a void."""
    text = ",".join(map(str, phase)) if isinstance(phase, list | tuple) else str(phase)
    plain = text.strip("() ").lower().replace("²", "2").replace("−", "-")
    if plain in ("void", "none"):
        return 0.0, 0.0
    if not (match := _PHASE.fullmatch(plain)):
        raise ReadError(f"a phase is `void`, or E,NU with decimal points, as in 25000,0.2 or 25GPa,0.2; not {text!r}")
    return float(match[1]) * MEGAPASCALS[match[2] or "mpa"], float(match[3])
