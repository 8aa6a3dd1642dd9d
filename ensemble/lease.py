"""One driver at a time, on storage that has no lock to rely on.

The holder keeps rewriting a record, on condition that nobody else has. A record that stays the same for a whole term
may be taken over. Watching it, unlike reading a time stamp, needs no two clocks to agree.
"""

import os
import secrets
import socket
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Protocol

from scalebridge.ensemble.errors import RefusedError, RunError

TERM_SECONDS = 12.0
_RENEWALS_PER_TERM = 6
_MOST_REFUSALS = 5
_RELEASED = "released"
_STORAGE_ERRORS = (OSError, RefusedError, RunError)

_held: dict[Hashable, Lease] = {}


@dataclass(frozen=True)
class Entry:
    text: str
    version: str

    @property
    def is_from_this_host(self) -> bool:
        return f" on {socket.gethostname()} #" in self.text


class Record(Protocol):
    def read(self) -> Entry | None: ...

    def replace(self, seen: Entry | None, text: str) -> Entry | None:
        """Write on condition that the record is still as seen. None says that it was not, or no longer is."""


def watch(record: Record, is_dead: Callable[[Entry], bool] = lambda entry: False) -> tuple[bool, Entry | None]:
    """Whether a live driver holds the record, and its last entry. `is_dead` may spare the wait of one term."""
    first = entry = record.read()
    deadline, expired = time.monotonic() + TERM_SECONDS, False
    while entry and not entry.text.startswith(_RELEASED) and not is_dead(entry):
        if entry != first:
            return True, entry
        if expired:
            break
        time.sleep(TERM_SECONDS / _RENEWALS_PER_TERM / 4)
        expired = time.monotonic() > deadline
        entry = record.read()
    return False, entry


def require_held(folder: Hashable) -> None:
    """Stop a driver that is about to change a folder which it has lost. Other processes pass."""
    if (lease := _held.get(folder)) and not lease.is_held():
        raise RunError(f"{folder} was removed, or another driver has taken it over")


class Lease:
    """`hurried` is the same record, reached in a way that gives up well within a term."""

    def __init__(self, record: Record, hurried: Record | None = None) -> None:
        self.holder = f"process {os.getpid()} on {socket.gethostname()} #{secrets.token_hex(8)}"
        self._record, self._hurried = record, hurried or record
        self._entry: Entry | None = None
        self._renewed, self._lost = 0.0, False
        self._writing = threading.Lock()

    def take(self, is_dead: Callable[[Entry], bool] = lambda entry: False) -> bool:
        taken, self._entry = watch(self._record, is_dead)
        return not taken and self._write(self._record, self.holder) and self.is_held()

    def is_held(self) -> bool:
        """True only if nobody can take over for half a term yet."""
        # The wall clock, since the monotonic one stands still while a laptop sleeps.
        if abs(time.time() - self._renewed) > TERM_SECONDS / 2:
            self._write(self._record, self.holder)
        return not self._lost

    @contextmanager
    def kept(self, folder: Hashable, tidy: Callable[[], None]) -> Iterator[None]:
        """Renew until the end. Then, unless the lease was lost, call `tidy` and release it."""
        finished = threading.Event()
        heartbeat = threading.Thread(target=self._renew_until, args=(finished,), daemon=True)
        heartbeat.start()
        _held[folder] = self
        try:
            yield
        finally:
            if _held.get(folder) is self:
                del _held[folder]
            finished.set()
            heartbeat.join()
            # Deleting the record cannot be made conditional, and so could hit a successor's. One left behind lapses.
            with suppress(*_STORAGE_ERRORS):
                if self._write(self._hurried, self.holder):
                    tidy()
                    self._write(self._hurried, _RELEASED)

    def _renew_until(self, finished: threading.Event) -> None:
        pause = usual = TERM_SECONDS / _RENEWALS_PER_TERM
        while not self._lost and not finished.wait(pause):
            try:
                self._write(self._hurried, self.holder)
                pause = usual
            except _STORAGE_ERRORS:
                pause = usual / 4

    def _write(self, record: Record, words: str) -> bool:
        with self._writing:
            for _ in range(_MOST_REFUSALS):
                if self._lost:
                    return False
                started, text = time.time(), f"{words} {secrets.token_hex(8)}"
                # A write whose answer went astray is refused when it is sent again: the record says what happened.
                entry = record.replace(self._entry, text) or record.read()
                if entry and entry.text == text:
                    self._entry, self._renewed = entry, started
                    return True
                self._lost = entry != self._entry and not (entry and entry.text.startswith(self.holder))
                self._entry = entry
        raise RunError("the storage keeps refusing to write the driver's lease: it must support conditional writes")
