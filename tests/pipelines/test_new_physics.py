"""The architecture page's example, as it stands there."""

import re
from importlib import import_module
from typing import Literal

import numpy as np
import pytest
import tifffile
from darcy import reference_k
from support import ROOT, stored

import scalebridge
from scalebridge.configs.concrete import SphereStudy
from scalebridge.ensemble.experiment import Output
from scalebridge.pipelines import kinds
from scalebridge.pipelines.microstructures.spheres import Spheres
from scalebridge.pipelines.physics.base import Physics


@pytest.fixture
def heat(tmp_path, monkeypatch):
    page = (ROOT / "docs/architecture.md").read_text()
    source, entry = re.search(r"```python\n(.*?)```.*?```text\n(.*?)```", page, re.DOTALL).groups()
    assert len(source.splitlines()) <= 40
    (tmp_path / "heat.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    monkeypatch.setattr(kinds, "KINDS", [*kinds.KINDS, eval(entry, vars(kinds) | vars(import_module("heat")))])


def test_heat_conduction_goes_through_workers_store_posterior_and_report(heat, tmp_path):
    scan, run = ROOT / "examples/fibres.tif", tmp_path / "run"
    study = {"kind": "heat", "image": scan, "realisations": 2, "workers": 2}
    result = scalebridge.upscale(study, run, {"windows": [12], "realisations": 300, "chunk": 50})
    values = stored(run, "conductivity")[0]
    draws = scalebridge.load(run).sample(50_000, seed=0).drop(columns="window").to_numpy()
    assert 0.026 <= draws.min() < draws.max() <= 2
    assert draws.mean(axis=0) == pytest.approx(values.mean(axis=0), rel=0.02)
    assert result.cases[0].check.passed
    assert "W/(m·K)" in (run / "report.html").read_text()
    assert scalebridge.upscale(run / "study.yaml", run, {"prior.conductivity.mean": 1}).run.solved == 0

    corner = tifffile.imread(scan)[:14, :14, :14]
    np.save(tmp_path / "corner.npy", corner)
    scalebridge.generate(study, tmp_path / "whole", {"image": tmp_path / "corner.npy", "windows": 14, "workers": 0})
    exact = reference_k(np.where(corner > 0, 0.026, 2.0), "sealed").diagonal()
    assert stored(tmp_path / "whole", "conductivity")[0, 0] == pytest.approx(exact, rel=1e-5)


def test_it_takes_generated_cells_too(heat, tmp_path):
    case = scalebridge.upscale({"kind": "heat", "size": 16, "realisations": 40, "workers": 0}, tmp_path / "run").cases[
        0
    ]
    assert 0.026 < case.statistics["conductivity00"].q05 < case.statistics["conductivity00"].q95 < 2


class Filling(SphereStudy):
    kind: Literal["filling"] = "filling"


class SolidShare(Physics):
    def __init__(self, study, microstructure):
        self.outputs = {"share": Output({}, "1", "of the voxels", bounds=(0, 1), expected=(0.1, 0.5))}

    def measure(self, specimen):
        return {"share": specimen.voxels().share(1)}


def test_a_physics_on_voxels_takes_graded_spheres_and_may_give_one_number(monkeypatch, tmp_path):
    monkeypatch.setattr(kinds, "KINDS", [kinds.Kind(Filling, Spheres, SolidShare, kinds.UniformTensor)])
    study = {"kind": "filling", "grading": {"smallest": 10, "largest": 30}, "fraction": 0.3, "realisations": 8}
    case = scalebridge.upscale(study, tmp_path, {"workers": 0}).cases[0]
    assert case.statistics["share"].mean == pytest.approx(0.3, rel=0.005)
    assert case.facts == {}
