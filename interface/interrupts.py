"""Ctrl-C that comes while a kernel runs.

Python handles it in the next Python function. That is often the one with which Numba looks up the types of the
kernel's results, and an exception there crashes the process.
"""

import _thread
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from types import FrameType

_PUT_OFF_SECONDS = 0.001


@contextmanager
def safe_interrupts() -> Iterator[None]:
    """The caller's own handlers still run, a moment later."""
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    usual = {number: handler for number in numbers if callable(handler := signal.getsignal(number))}
    try:
        for number, handler in usual.items():
            signal.signal(number, partial(_handle, handler))
        yield
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)


def _handle(usual: Callable[[int, FrameType | None], object], number: int, frame: FrameType | None) -> None:
    caller = frame
    while caller and caller.f_code.co_name != "_numba_unpickle":
        caller = caller.f_back
    if caller:
        threading.Timer(_PUT_OFF_SECONDS, _thread.interrupt_main, [number]).start()
    else:
        usual(number, frame)
