"""Runs programs for another process, and ends them, their children and their folder when that one goes.

A process that is killed cannot clean up after itself, so this is a program of its own; `programs.py` is its other side.
Its argument is the descriptor of a connection, on which each call is four exchanges:

    None → the temporary folder;  Popen's arguments → the process id, or an OSError;  → the exit status;  None → None
"""

import ctypes
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

import psutil

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else lambda *arguments: 0


def main() -> None:
    # Ray and the janitor kill a worker's children and its process group, so be neither.
    if os.fork():
        os._exit(0)
    os.setsid()
    # Orphans become our children, so that none escapes by making a session of its own.
    _prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    wakeups, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    # A scheduler signals every process of a job; this one stays until it has cleaned up.
    for number in (signal.SIGCHLD, signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    with Connection(int(sys.argv[1])) as owner, suppress(EOFError, ConnectionError):
        while True:
            owner.recv()
            try:
                _serve_call(owner, wakeups)
            except ConnectionError:
                raise
            except OSError as error:
                owner.send(error)


def _serve_call(owner: Connection, wakeups: int) -> None:
    with tempfile.TemporaryDirectory(prefix="scalebridge-", ignore_cleanup_errors=True) as folder:
        owner.send(folder)
        program = _start(owner.recv())
        try:
            owner.send(program.pid)
            while (status := _reap(program.pid)) is None:
                if owner in wait([owner, wakeups]):
                    raise EOFError
                os.read(wakeups, 4096)
            program.returncode = status
        finally:
            _kill_all(program.pid)
        owner.send(status)
        owner.recv()
    owner.send(None)


def _start(arguments: dict[str, Any]) -> subprocess.Popen:
    with ExitStack() as files:
        for stream in arguments.keys() & {"stdout", "stderr"}:
            arguments[stream] = files.enter_context(Path(arguments[stream]).open("wb"))
        for descriptor in arguments.get("pass_fds", ()):
            files.callback(os.close, descriptor)
        return subprocess.Popen(
            **arguments, process_group=0, preexec_fn=lambda: _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
        )


def _reap(program: int) -> int | None:
    """The program's exit status, once it has one."""
    while (ended := os.waitpid(-1, os.WNOHANG))[0]:
        if ended[0] == program:
            return os.waitstatus_to_exitcode(ended[1])
    return None


def _kill_all(group: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)
    # It ends when there is no child left to wait for, which is usually at once.
    with suppress(ChildProcessError):
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                for process in psutil.Process().children(recursive=True):
                    with suppress(psutil.Error):
                        process.kill()
                os.wait()


if __name__ == "__main__":
    main()
