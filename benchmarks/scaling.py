"""From one worker to two, and one lattice of a million bars across two MPI ranks."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import PROGRAM, best_time, machine


def without_ray(scratch, processes):
    """Seconds of solving in each of some plain processes that run side by side: what the machine itself allows."""
    study = ["upscale", "concrete", "--json", "--set", "workers=0", "--set", "realisations=1024", "--out"]
    commands = [[*PROGRAM, *study, tempfile.mkdtemp(dir=scratch)] for _ in range(processes)]
    started = [subprocess.Popen(each, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) for each in commands]
    return max(json.loads(each.communicate()[0])["run"]["solve_seconds"] for each in started)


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
        one, two = map(min, zip(*([without_ray(scratch, count) for count in (1, 2)] for _ in range(2)), strict=True))
        print(f"Two concrete studies side by side, without Ray: {one / two:.0%} efficient", flush=True)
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
