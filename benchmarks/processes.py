"""Whole processes as a user waits for them, cold (nothing compiled yet) and warm."""

import subprocess
import tempfile
from pathlib import Path

from harness import PROGRAM, best_time, machine, table, watch

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
COLD_AND_WARM = ["upscale concrete --out {}", f"permeability {EXAMPLES}/fibres.tif", "generate porous --out {}"]
WARM = [
    "upscale concrete --set budget=0 --out {}",
    "upscale concrete --set realisations=10000 --out {}",
    "upscale porous --out {}",
    "upscale concrete-anisotropic --out {}",
    "upscale concrete-plastic --out {}",
]


def main():
    print(machine())
    with tempfile.TemporaryDirectory() as scratch:

        def measured(command):
            return watch(*command.format(tempfile.mkdtemp(dir=scratch)).split(), NUMBA_CACHE_DIR=f"{scratch}/compiled")

        def rows():
            for command in COLD_AND_WARM + WARM:
                cold = "–"
                if command in COLD_AND_WARM:
                    subprocess.run(["rm", "-rf", f"{scratch}/compiled"], check=True)
                    cold = measured(command)[0]
                elif command == WARM[0]:
                    measured(COLD_AND_WARM[0])
                yield [command.removesuffix(" --out {}").replace(f"{EXAMPLES}/", ""), cold, *measured(command)]

        table(["Command", "Cold, s", "Warm, s", "Driver, MB", "Largest Ray process, MB"], rows())
    seconds, _ = best_time(lambda: subprocess.run([*PROGRAM, "--help"], capture_output=True, check=True))
    print(f"\n--help: {seconds:.2f} s")


if __name__ == "__main__":
    main()
