"""Numbers as the terminal and the reports show them."""

import math


def number(value: float | None, digits: int = 5) -> str:
    if value is None:
        return "–"
    if math.isinf(value):
        return "∞"
    return f"{value:.0f}" if 10 ** (digits - 1) <= abs(value) < 1e9 else f"{value:.{digits}g}"


def percent(value: float | None, digits: int = 2) -> str:
    return "–" if value is None else f"{number(100 * value, digits)} %"
