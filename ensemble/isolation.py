"""A function in a process of its own, which may crash or hang without taking its caller along."""

import faulthandler
import multiprocessing
import os
import re
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection, Pipe
from time import perf_counter
from typing import Any

from threadpoolctl import threadpool_limits

from scalebridge.ensemble.errors import RefusedError, RunError
from scalebridge.ensemble.patience import Limit, set_up_limit
from scalebridge.ensemble.programs import Keeper, Killed, await_any, fate
from scalebridge.errors import InputError

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_LEAVING_SECONDS = 5
_LOOKS = 10
_IDLE_LOAD = 1e-3


class CallFailed(Exception):
    """The function raised an error or crashed; the message is the whole record of it."""


class Isolated:
    """`prepare` is picklable, and gives the function. It is called again whenever the process has to be replaced."""

    def __init__(self, prepare: Callable[[], Callable[..., Any]], time_limit: float = 0.0) -> None:
        self._prepare, self._set_up_limit = prepare, set_up_limit(time_limit)
        self._process: ExitStack | None = None

    def call(self, arguments: tuple, limit: Limit) -> tuple[Any, float]:
        """The result and the seconds that it took, or TimeoutError.

        A crash counts when it repeats in a fresh process. One alone may come from an earlier call, or from outside.
        """
        for _ in range(2):
            self.start()
            started = perf_counter()
            try:
                return self._exchange(arguments, limit), perf_counter() - started
            except Killed as error:
                cause = error
        raise CallFailed(f"its interpreter crashed: {cause}")

    def start(self) -> None:
        for _ in range(2):
            if self._process:
                return
            try:
                self._launch()
                self._exchange(self._prepare, self._set_up_limit)
                return
            except TimeoutError as error:
                raise RunError(
                    f"the set-up hung: {error}. If a `fine` one is only slow, set a longer `fine.timeout`"
                ) from None
            except (Killed, CallFailed) as error:
                self.close()
                cause = error
            except InputError:
                self.close()
                raise
        raise RunError(f"the set-up crashed, before any realisation: {cause}")

    def close(self) -> None:
        """Let the process flush its files and leave."""
        if self._process:
            self._channel.close()
            process, self._process = self._process, None
            with suppress(TimeoutError, Killed), process:
                self._keeper.wait(_LEAVING_SECONDS)

    def _launch(self) -> None:
        self._channel, theirs = Pipe()
        with theirs, ExitStack() as process:
            self._keeper = Keeper([theirs.fileno()])
            process.callback(self._keeper.close)
            process.enter_context(self._channel)
            self._trace = process.enter_context(self._keeper.call()) / "trace"
            words = [
                sys.executable,
                "-P",
                "-u",
                "-c",
                f"import {__name__} as own; own.main()",
                str(theirs.fileno()),
                str(self._trace),
            ]
            self._keeper.start(words, pass_fds=[theirs.fileno()], env=os.environ | ONE_THREAD)
            self._channel.send(sys.path)
            self._process = process.pop_all()

    def _exchange(self, request: Any, limit: Limit) -> Any:
        assert self._process
        try:
            with suppress(ConnectionError):
                self._channel.send(request)
            answer = self._answer(self._channel in self._await(limit))
            if isinstance(answer, MemoryError):
                raise Killed(f"MemoryError: {answer}")
        except BaseException:
            process, self._process = self._process, None
            with process:
                raise
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _await(self, limit: Limit) -> list[Any]:
        waited = idle = used = 0.0
        while waited < limit.seconds:
            step = min(limit.idle / _LOOKS, limit.seconds - waited)
            with suppress(TimeoutError):
                return await_any([self._channel, self._keeper.connection], step)
            waited, idle = waited + step, idle + step
            if abs((now := self._keeper.processor_seconds()) - used) > _IDLE_LOAD * limit.idle:
                idle, used = 0.0, now
            if idle >= limit.idle:
                raise TimeoutError(f"no result, and no use of a processor for {limit.idle:.0f} s")
        raise TimeoutError(f"no result in {limit.seconds:.0f} s")

    def _answer(self, has_spoken: bool) -> Any:
        if has_spoken:
            with suppress(EOFError, OSError):
                return self._channel.recv()
        status = self._keeper.wait()
        trace = self._trace.read_text(errors="replace") if self._trace.exists() else ""
        place = re.search(r'File ".*?([^/]+)", (line \d+)', trace)
        raise Killed(fate(status) + (f" in {place[1]}, {place[2]}" if place else ""))


def failure_text(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def _serve(caller: Connection) -> None:
    sys.path[:] = caller.recv()
    try:
        function = caller.recv()()
    except Exception as error:
        caller.send(error if isinstance(error, InputError) else CallFailed(failure_text(error)))
        return
    threadpool_limits(1)
    caller.send(None)
    while True:
        arguments = caller.recv()
        try:
            answer = function(*arguments)
        except (RefusedError, RunError) as error:
            answer = error
        except MemoryError as error:
            answer = MemoryError(str(error))
        except (Exception, SystemExit) as error:
            answer = CallFailed(failure_text(error))
        caller.send(answer)


def main() -> None:
    descriptor, trace = int(sys.argv[1]), sys.argv[2]
    del sys.argv[1:]
    os.set_inheritable(descriptor, False)
    if sys.platform == "linux":
        # Children that are not forked import the simulator anew, and silently lose what its set-up has changed.
        # This is only the default: after `set_start_method` the simulator could not choose another.
        multiprocessing.context._default_context._default_context = multiprocessing.get_context("fork")  # type: ignore[attr-defined]
    faulthandler.enable(os.open(trace, os.O_WRONLY | os.O_CREAT), all_threads=False)
    with suppress(EOFError, ConnectionError):
        _serve(Connection(descriptor))
