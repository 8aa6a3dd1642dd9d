"""Cleans up after a private Ray, also when its driver was killed: Ray's agents then linger, and its folder stays.

Run as a program with the folder as its argument. It reads process ids, and acts when its input ends.
"""

import shutil
import sys
from contextlib import suppress

import psutil


def main() -> None:
    # A psutil handle knows when its process began, so a reused id is never hit.
    processes = set()
    for line in sys.stdin:
        with suppress(psutil.Error):
            processes.add(psutil.Process(int(line)))
    # A Ray that was still starting may have children since.
    for process in list(processes):
        with suppress(psutil.Error):
            process.suspend()
            processes.update(process.children(recursive=True))
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
    psutil.wait_procs(processes, timeout=0.1)
    shutil.rmtree(sys.argv[1], ignore_errors=True)


if __name__ == "__main__":
    main()
