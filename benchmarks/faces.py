"""The default porous study on pixels and with cut faces, against the same cells four times as fine."""

import tempfile

from harness import best_time, machine, table

import scalebridge

STUDIES = {"Pixels": {"faces": "pixels"}, "Cut faces": {}, "Cut faces at 256²": {"size": 256, "fields": False}}


def solved(overrides):
    with tempfile.TemporaryDirectory() as folder:
        scalebridge.generate("porous", folder, overrides | {"workers": 0}, progress=False)
        return scalebridge.open_ensemble(folder).k.to_numpy().trace(0, 1, 2).mean() / 2


def main():
    print(machine())
    solved({"realisations": 2})
    found = {name: best_time(lambda own=own: solved(own), 1 if "size" in own else 3) for name, own in STUDIES.items()}
    (pixel_seconds, _), *_, (_, fine) = found.values()
    rows = ([name, f"{k:.5f}", 100 * (k / fine - 1), seconds / pixel_seconds] for name, (seconds, k) in found.items())
    table(["", "Mean k", "Error, %", "Time over pixels'"], rows)


if __name__ == "__main__":
    main()
