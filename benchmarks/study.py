"""Whole processes as a user waits for them, cold (nothing compiled yet) and warm."""

import subprocess
import tempfile
from pathlib import Path

from harness import PROGRAM, best_time, machine, table, watch


def main():
    print(machine())
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        cache = {"NUMBA_CACHE_DIR": str(scratch / "compiled")}
        commands = {
            "`upscale concrete`, cold": ["upscale", "concrete"],
            "`upscale concrete`, warm": ["upscale", "concrete"],
            "the same with 10,000 realisations a case": ["upscale", "concrete", "--set", "realisations=10000"],
        }
        rows = (
            [title, *watch(*arguments, "--out", scratch / str(number), **cache)]
            for number, (title, arguments) in enumerate(commands.items())
        )
        table(["Command", "Seconds", "Driver MB", "Worker MB"], rows)
    seconds, _ = best_time(lambda: subprocess.run([*PROGRAM, "--help"], capture_output=True, check=True))
    print(f"\n--help: {seconds:.2f} s")


if __name__ == "__main__":
    main()
