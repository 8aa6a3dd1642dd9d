"""A user's coarse simulator as a function of many sets of parameters."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

from scalebridge.configs.custom import Simulator
from scalebridge.ensemble.errors import RunError
from scalebridge.ensemble.isolation import CallFailed, Isolated, failure_text
from scalebridge.ensemble.patience import Limit
from scalebridge.ensemble.resources import usable_cores
from scalebridge.pipelines.simulators.command import Command
from scalebridge.pipelines.simulators.factory import from_factory, is_callers_own
from scalebridge.readers.returned import read_returned

Parameters = dict[str, float]
Predict = Callable[[Sequence[Parameters]], list[list[float]]]


def predictor(simulator: Simulator, names: Sequence[str], parameters: Sequence[str], stack: ExitStack) -> Predict:
    """Its processes end when the stack is closed."""
    if simulator.command:
        command = stack.enter_context(closing(Command(simulator, names, parameters, simulator.timeout)))
        return partial(_by_command, command, names)
    if is_callers_own(simulator):
        return _by_factory(simulator, names)
    # In a process of its own, whose keeper ends the programs that it starts.
    process = Isolated(partial(_by_factory, simulator, names))
    process.start()

    def predict(rows: Sequence[Parameters]) -> list[list[float]]:
        try:
            return process.call((rows,), Limit())[0]
        except CallFailed as error:
            raise RunError(f"the coarse simulator failed: {error}") from None

    stack.callback(process.close)
    return predict


def _by_factory(simulator: Simulator, names: Sequence[str]) -> Predict:
    function = from_factory(simulator)
    return lambda rows: [_one(function, names, row) for row in rows]


def _by_command(command: Command, names: Sequence[str], rows: Sequence[Parameters]) -> list[list[float]]:
    with ThreadPoolExecutor(usable_cores()) as pool:
        try:
            return list(pool.map(partial(_one, command, names), rows))
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            command.close()
            raise


def _one(function: Callable[[Parameters], Any], names: Sequence[str], row: Parameters) -> list[float]:
    try:
        result = read_returned(function(row), names)
    except Exception as error:
        raise RunError(f"the coarse simulator failed for {row}: {failure_text(error)}") from error
    if not all(map(math.isfinite, result)):
        raise RunError(f"the coarse simulator gave {result} for {row}: mend it, or narrow the prior")
    return result
