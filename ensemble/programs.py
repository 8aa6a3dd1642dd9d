"""Running programs that never outlive their caller, however it ends. `keeper.py` is the other side."""

import math
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

import psutil

from scalebridge.ensemble.errors import RunError

_CLEANING_SECONDS = 30
_LONGEST_POLL_SECONDS = 1e6


class Killed(Exception):
    """A process ended without an answer, which need not be the fault of what it was doing."""


class Keeper:
    """Runs one program at a time. `shared` are descriptors that it may hand on to one."""

    def __init__(self, shared: Sequence[int] = ()) -> None:
        self._socket, theirs = socket.socketpair()
        self._socket.setblocking(True)
        theirs.setblocking(True)
        with theirs:
            command = [sys.executable, "-P", "-m", "scalebridge.ensemble.keeper", str(theirs.fileno())]
            if subprocess.call(command, pass_fds=[theirs.fileno(), *shared], start_new_session=True):
                raise RunError(f"cannot start {' '.join(command[:-1])}")
        self.connection = Connection(os.dup(self._socket.fileno()))
        self._close = weakref.finalize(self, _dismiss, self._socket)
        self._running: int | None = None

    def close(self) -> None:
        """End the program, and wait until all of it is gone. Any thread may call this."""
        self._close()

    @contextmanager
    def call(self) -> Iterator[Path]:
        """A temporary folder, in which to `start` a program and `wait` for it. An exception closes the keeper."""
        folder = None
        try:
            yield (folder := Path(self._ask(None)))
            self._ask(None)
        except BaseException as error:
            self.close()
            # Only if the keeper itself was killed is anything left.
            if isinstance(error, Killed) and self._running:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._running, signal.SIGKILL)
            if folder:
                shutil.rmtree(folder, ignore_errors=True)
            raise

    def start(self, words: Sequence[str], **arguments: Any) -> None:
        """The arguments are those of `Popen`, with paths for `stdout` and `stderr`."""
        self._running = self._ask({"args": words, **arguments})

    def wait(self, seconds: float | None = None) -> int:
        """The exit status, or TimeoutError. Whatever the program left running has been ended."""
        await_any([self.connection], seconds)
        status, self._running = self._answer(), None
        return status

    def processor_seconds(self) -> float:
        """Used by the program and all that it has started, orphans and those that have ended included."""
        total = 0.0
        with suppress(psutil.Error):
            keeper = psutil.Process(psutil.Process(self._running).ppid())
            for process in [keeper, *keeper.children(recursive=True)]:
                with suppress(psutil.Error):
                    total += sum(process.cpu_times()[:4])
        return total

    def _ask(self, request: Any) -> Any:
        with suppress(ConnectionError):
            self.connection.send(request)
        return self._answer()

    def _answer(self) -> Any:
        try:
            answer = self.connection.recv()
        except EOFError, ConnectionError:
            raise Killed("its parent process was killed") from None
        if isinstance(answer, OSError):
            raise answer
        return answer


def await_any(connections: Sequence[Connection], seconds: float | None) -> list[Any]:
    """Those that have something to read, or TimeoutError."""
    left = seconds or math.inf
    while left > 0:
        if ready := wait(connections, min(left, _LONGEST_POLL_SECONDS)):
            return ready
        left -= _LONGEST_POLL_SECONDS
    raise TimeoutError


def _dismiss(line: socket.socket) -> None:
    with line, suppress(OSError):
        line.shutdown(socket.SHUT_WR)
        # The keeper hangs up when it has cleaned up. Reading instead could take half an answer from another thread.
        hang_up = select.poll()
        hang_up.register(line, select.POLLHUP)
        hang_up.poll(1000 * _CLEANING_SECONDS)


def fate(status: int) -> str:
    """An exit status in words."""
    if status >= 0:
        return f"exit status {status}"
    return f"signal {-status} ({signal.strsignal(-status)}{', perhaps for memory' * (status == -signal.SIGKILL)})"
