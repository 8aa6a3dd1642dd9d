"""The one rule for telling work that hangs from work that is slow."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from scalebridge.ensemble.errors import RunError

SHORTEST_SECONDS = 120.0
BUSY_SECONDS = 3600.0
_SHORTEST_SET_UP_SECONDS = 10.0
_FACTOR = 20
_TOLERATED_SHARE = 0.02
_HUNG = "it hung"


class Limit(NamedTuple):
    seconds: float = math.inf
    idle: float = math.inf
    """Seconds on end without use of a processor, by the process or any that it has started."""


def patience_after(slowest: float) -> float:
    """How long to wait for work of which the slowest so far took these seconds."""
    return max(SHORTEST_SECONDS, _FACTOR * slowest)


def limit_for(patience: float) -> Limit:
    return Limit(max(BUSY_SECONDS, patience), patience)


def set_up_limit(time_limit: float) -> Limit:
    """A set-up may compute for far longer than a realisation."""
    return limit_for(max(time_limit, _SHORTEST_SET_UP_SECONDS) if time_limit else SHORTEST_SECONDS)


def hung(cause: str) -> str:
    return f"{_HUNG}: {cause}. If it is only slow, set a longer `hang_after` and add --retry-failed"


def require_few_hung(failures: Mapping[int, str], realisations: int) -> None:
    """The limit was not the user's choice, and the quick realisations alone are no fair sample."""
    count = sum(text.startswith(_HUNG) for text in failures.values())
    if count > max(1, _TOLERATED_SHARE * realisations):
        raise RunError(
            f"{count} of {realisations} realisations were stopped as hung, and may only be slow: a fit to the others "
            "would be biased. Set `hang_after` to the seconds that one may take, and add --retry-failed"
        )
