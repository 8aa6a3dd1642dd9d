"""From one worker to two, and one lattice of a million bars across two MPI ranks."""

import subprocess
import sys
import tempfile
from pathlib import Path

from harness import PROGRAM, best_time, machine


def main():
    print(machine(), flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        for study, realisations in (("concrete", 2048), ("porous", 8192)):
            options = [
                "--workers",
                "1,2",
                "--repeats",
                "3",
                "--set",
                f"realisations={realisations}",
                "--out",
                f"{scratch}/{study}",
            ]
            subprocess.run([*PROGRAM, "scaling", study, *options], check=True, stderr=subprocess.DEVNULL)
    command = [
        Path(sys.executable).parent / "mpiexec",
        "-n",
        "2",
        *PROGRAM,
        "specimen",
        "--set",
        "lattice.bars=1000000",
    ]
    print(f"{best_time(lambda: subprocess.run(command, check=True), 1)[0]:.1f} s")


if __name__ == "__main__":
    main()
