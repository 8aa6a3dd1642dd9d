"""A user's Python function, from its factory."""

import importlib
import re
import sys
from collections.abc import Callable, Mapping
from importlib.machinery import PathFinder
from pkgutil import resolve_name
from typing import Any

from scalebridge.configs.base import StudyError
from scalebridge.configs.custom import Simulator

_imported_here: set[str] = set()


def from_factory(simulator: Simulator) -> Callable[..., Any]:
    return factory_of(simulator)(simulator.options)


def factory_of(simulator: Simulator) -> Callable[[Mapping[str, Any]], Callable[..., Any]]:
    folder, top = str(simulator.folder), _package(simulator)
    if top not in sys.modules:
        _imported_here.add(top)
    if _is_beside_study(simulator):
        sys.path[:] = [folder, *(place for place in sys.path if place != folder)]
        # In a notebook, a module of this name may be loaded from before an edit, or from another study.
        for name in [name for name in sys.modules if name.partition(".")[0] == top]:
            del sys.modules[name]
    elif folder not in sys.path:
        sys.path.append(folder)

    def with_options(options: Mapping[str, Any]) -> Callable[..., Any]:
        try:
            function = resolve_name(simulator.factory or "")(**options)
        except (Exception, SystemExit) as error:
            cause = f"{type(error).__name__}: {error}"
            raise StudyError(f"cannot set up {simulator.factory} from {simulator.folder} ({cause})") from error
        if not callable(function):
            raise StudyError(f"{simulator.factory} must return the function that does one simulation")
        return function

    return with_options


def is_callers_own(simulator: Simulator) -> bool:
    """Whether the calling script or notebook has defined or imported the factory, and so may have given it state."""
    top = _package(simulator)
    return top in sys.modules and top not in _imported_here and not _is_beside_study(simulator)


def _package(simulator: Simulator) -> str:
    return re.split("[.:]", simulator.factory or "")[0]


def _is_beside_study(simulator: Simulator) -> bool:
    importlib.invalidate_caches()
    spec = PathFinder.find_spec(_package(simulator), [str(simulator.folder)])
    return bool(spec and spec.origin)
