import numpy as np
import pytest
from support import ROOT, stored
from toys import Toy

import scalebridge
from scalebridge.configs.base import Section, Study
from scalebridge.ensemble.errors import RefusedError
from scalebridge.ensemble.locations import open_folder
from scalebridge.pipelines.runs import claimed_run
from scalebridge.pipelines.workers import RunOptions

SCAN = {"image": str(ROOT / "examples/fibres.tif")}
LATTICE = {"lattice.bars": 1000, "inclusions": [5, 10]}
SWAPPED_LOADS = {"loads": {"shear": [0.5, -1, 0.5], "hydrostatic": [-1, -1, -1]}}


def generate(study, folder, overrides, count):
    scalebridge.generate(study, folder, overrides | {"realisations": count, "workers": 0})
    return stored(folder, "k" if study == "porous" else "energy")


@pytest.mark.parametrize(
    ("study", "first", "second"),
    [
        ("porous", {"size": 64}, {"size": [64, 64]}),
        ("porous", {}, {"boundary": "Periodic", "fields": True, "obstacles.radii": [0.14, 0.06], "rotation": 0}),
        ("porous", {"obstacles.radii": 0.1}, {"obstacles.radii": [0.1, 0.1]}),
        ("porous", SCAN, SCAN | {"windows": [6, 12, 24], "boundary": "sealed", "image.voxel": [1, 1, 1]}),
        ("porous", SCAN | {"windows": [4, 8], "image.voxel": 2}, SCAN | {"windows": [8, 4], "image.voxel": "2,2,2"}),
        ("porous", SCAN | {"image.phases": {0: 1, 255: 5}}, SCAN | {"image.phases": {255: 5.0, 0: 1}}),
        ("concrete", LATTICE, LATTICE | SWAPPED_LOADS | {"inclusions": "10,5"}),
        ("concrete", {"lattice.bars": 1000} | SCAN, {"lattice.bars": 1000} | SCAN | {"image.window": 48}),
    ],
)
@pytest.mark.parametrize("backwards", [False, True])
def test_equal_settings_resume_the_same_run(study, first, second, backwards, tmp_path):
    first, second = (second, first) if backwards else (first, second)
    generate(study, tmp_path / "resumed", first, 2)
    resumed, whole = generate(study, tmp_path / "resumed", second, 3), generate(study, tmp_path / "whole", first, 3)
    assert resumed == pytest.approx(whole, rel=1e-6)


@pytest.mark.parametrize(
    ("study", "first", "second", "message"),
    [
        ("porous", {"size": 8}, {"size": [8, 8, 8]}, r"size was \[8, 8\], now \[8, 8, 8\]"),
        ("porous", {}, {"boundary": "sealed"}, 'boundary was "periodic", now "sealed"'),
        ("porous", SCAN, SCAN | {"windows": [6, 12]}, "windows was"),
        ("porous", SCAN, SCAN | {"image.voxel": [2, 1, 1]}, "image.voxel was"),
        ("porous", SCAN | {"windows": 6}, SCAN | {"windows": 6, "image.pore": 0}, "image.pore was"),
        ("concrete", LATTICE, LATTICE | {"inclusions": [10]}, "inclusions was"),
        ("concrete", LATTICE, LATTICE | {"loads.shear": [1, -1, 0]}, "loads.shear was"),
        ("concrete", LATTICE, LATTICE | {"loads.twist": [0, 0, 0, 0, 0, 1]}, "loads was"),
    ],
)
def test_other_settings_do_not(study, first, second, message, tmp_path):
    before = generate(study, tmp_path, first, 1)
    with pytest.raises(scalebridge.InputError, match=message):
        generate(study, tmp_path, second, 2)
    assert np.array_equal(stored(tmp_path, "k" if study == "porous" else "energy"), before)


def test_a_simulators_measurements_keep_their_order(tmp_path):
    rod = ROOT / "examples/rod/study.yaml", tmp_path
    scalebridge.generate(*rod, {"workers": 0, "realisations": 2})
    with pytest.raises(scalebridge.InputError, match=r'measurement was \["small", "medium", "large"\]'):
        scalebridge.generate(*rod, {"measurements": dict.fromkeys(["large", "medium", "small"], "MPa")})


def test_a_study_of_other_scales_does_not_add_to_a_simulators_run(tmp_path):
    (tmp_path / "pair.py").write_text("make = lambda: lambda *arguments: [1.0, 2.0]")
    pair, prior = {"factory": "pair:make", "folder": tmp_path}, {"E": {"mean": 1, "std": 1}}
    scalebridge.generate({"fine": pair, "workers": 0, "realisations": 2}, tmp_path / "run")
    with pytest.raises(scalebridge.InputError, match="different study"):
        scalebridge.generate({"coarse": pair, "prior": prior}, tmp_path / "run")
    both = {"fine": pair, "coarse": pair, "prior": prior, "measurements": ["a", "b"], "workers": 0, "realisations": 2}
    scalebridge.generate(both, tmp_path / "both")
    with pytest.raises(scalebridge.InputError, match="measurement was"):
        scalebridge.generate({"fine": pair}, tmp_path / "both")


def test_a_key_of_a_later_release_resumes_at_its_default_only(tmp_path):
    class Voids(Section):
        fraction: float = 0

    class LaterVoids(Voids):
        diameter: float = 1

    class Earlier(Study):
        voids: Voids = Voids()

    class Later(Study):
        voids: LaterVoids = LaterVoids()
        physics: str = "diffusion"
        fibres: Voids | None = None

    def solved(schema, count, **settings):
        with claimed_run(schema(kind="toy", workers=0, **settings), Toy(), open_folder(tmp_path), RunOptions()) as run:
            run.fill(count)
            return run.record.solved

    assert [solved(Earlier, 3), solved(Later, 4), solved(Later, 4, physics="diffusion")] == [6, 2, 0]
    for change in ({"physics": "stokes"}, {"voids": {"diameter": 2}}, {"fibres": {}}):
        with pytest.raises(RefusedError, match=next(iter(change))):
            solved(Later, 4, **change)
