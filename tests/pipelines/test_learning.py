import json
import subprocess
import sys
from importlib import resources

import numpy as np
import pytest
import torch
from darcy import reference_k
from PIL import Image
from support import run, run_json, snapshot, stored
from trainings import interrupt_after

import scalebridge
from scalebridge.ensemble.folder import LocalFolder
from scalebridge.geometry.shapes import Obstacles
from scalebridge.pipelines.predict import Predictor
from scalebridge.surrogates.metrics import flux_errors
from scalebridge.surrogates.networks.catalogue import build_network, load_network

DISCS = Obstacles.random(np.random.default_rng(0), 9, (0.06, 0.14), (1, 1)).pores((64, 64))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cells")
    scalebridge.generate("porous", folder, {"realisations": 60, "size": 16, "workers": 0, "chunk": 8})
    return folder


def test_the_shipped_model_meets_its_targets_on_unseen_cells(tmp_path):
    scalebridge.generate(
        "porous",
        tmp_path,
        {"realisations": 100, "seed": 20_261_231, "workers": 0, "tolerance": 1e-10, "faces": "pixels"},
    )
    exact = np.diagonal(stored(tmp_path, "k"), axis1=1, axis2=2)
    result = Predictor(None, 0.01).from_network(stored(tmp_path, "geometry") > 0)
    assert ((result.lower <= exact) & (exact <= result.upper)).all()
    flowing = exact > 0
    assert np.median(np.abs(np.diagonal(result.k, axis1=1, axis2=2)[flowing] / exact[flowing] - 1)) < 0.002
    assert np.median(result.gap[flowing]) < 0.01
    errors = flux_errors(result.flux[flowing[:, 1], 1], stored(tmp_path, "flux")[flowing[:, 1], 1], 1)
    assert errors["nmse"].mean() < 0.003
    assert min(errors["pcc_along"].mean(), errors["pcc_across"].mean()) > 0.997
    files = (resources.files("scalebridge.surrogates.networks") / "shipped").iterdir()
    assert sum(len(file.read_bytes()) for file in files) < 5e6


IMAGES = {
    "discs": DISCS,
    "oblong": DISCS[:37, :].repeat(2, axis=1),
    "noise": np.random.default_rng(0).random((33, 47)) < 0.65,
    "blocked": np.indices((20, 20))[0] != 5,
    "stripe": np.subtract(*np.indices((24, 24))) % 24 < 7,
    "open": np.ones((15, 17), bool),
    "solid": np.zeros((8, 8), bool),
    "line": np.ones((1, 9), bool),
}


@pytest.mark.parametrize("name", IMAGES)
@pytest.mark.parametrize("tolerance", [0.01, 1e-6])
def test_every_prediction_is_bracketed_within_the_tolerance(name, tolerance):
    result, exact = scalebridge.predict(IMAGES[name], tolerance=tolerance), reference_k(IMAGES[name], "periodic")
    assert (result.lower <= np.diag(exact) + 1e-13).all()
    assert (np.diag(exact) <= result.upper + 1e-13).all()
    assert (result.upper - result.lower <= tolerance * result.lower).all()
    assert result.k == pytest.approx(exact, abs=tolerance * exact.max() + 1e-13)
    assert result.flux.shape == (2, 2, *IMAGES[name].shape)
    assert (result.source == "surrogate") == (result.network_gap <= tolerance)


def test_the_command_says_who_answered_and_points_volumes_elsewhere(tmp_path):
    Image.fromarray(DISCS).save(tmp_path / "discs.png")
    result = run_json("predict", tmp_path / "discs.png")
    assert result["source"] == "surrogate"
    assert result["lower"][0] < result["k"][0][0] < result["upper"][0]
    assert "solver finished" in run("predict", tmp_path / "discs.png", "--tolerance", "1e-6").stdout
    with pytest.raises(scalebridge.InputError, match="scalebridge permeability"):
        scalebridge.predict(np.ones((4, 4, 4)))


def test_upscaling_with_the_surrogate_keeps_the_guarantee(tmp_path):
    study = {"realisations": 30, "workers": 0, "faces": "pixels", "budget": 1}
    scalebridge.generate("porous", tmp_path / "exact", study | {"tolerance": 1e-10})
    case = scalebridge.upscale("porous", tmp_path / "fast", study | {"surrogate.tolerance": 0.0004}).cases[0]
    exact = np.diagonal(stored(tmp_path / "exact", "k"), axis1=1, axis2=2)
    lower, upper = stored(tmp_path / "fast", "lower"), stored(tmp_path / "fast", "upper")
    assert ((lower <= exact) & (exact <= upper + 1e-9) & (upper <= 1.0004 * lower)).all()
    assert 0 < case.facts["share_from_surrogate"] < 1
    assert case.statistics["k00"].mean == pytest.approx(exact[:, 0].mean(), rel=0.01)


@pytest.mark.parametrize("model", ["potentials", "uresnet", "fno-dft", "fno-dct", "direct-k"])
def test_each_model_learns_is_saved_and_predicts(data, model, tmp_path):
    dropout = {"dropout": 0.1} if model in ("uresnet", "direct-k") else {}
    result = scalebridge.train(data, tmp_path, {"epochs": 25 if model == "direct-k" else 5} | dropout, model=model)
    history = result.description.history
    assert history[-1]["training_loss"] < 0.85 * history[0]["training_loss"]
    description = json.loads((tmp_path / "model.json").read_text())
    assert (description["format_version"], description["boundary"], description["geometry"]["size"]) == (
        1,
        "periodic",
        [16],
    )
    assert [description["training"][part] for part in ("train", "validation", "test")] == [48, 6, 6]
    assert "finite elements" in (tmp_path / "report.html").read_text()
    # The network alone, as saved: `predict` would let the solver mend any weights.
    saved, description = load_network(LocalFolder(tmp_path).read, "the model")
    torch.manual_seed(0)
    untrained = build_network(model, description.options).eval()
    # The store's own k is of cut faces, and a network learns that of the pixels.
    pores = torch.from_numpy(stored(data, "geometry")[:48])
    k = np.array([reference_k(each, "periodic").diagonal() for each in pores.numpy()])
    with torch.no_grad():
        errors = [np.abs(each.estimate(pores).k - k[:, each.directions]).mean() for each in (saved, untrained)]
    assert errors[0] < min(errors[1] / 2, k.std())
    assert scalebridge.predict(DISCS, model=tmp_path).k == pytest.approx(reference_k(DISCS, "periodic"), abs=0.01)


def test_an_interrupted_training_resumes_to_the_same_weights_and_another_is_refused(data, tmp_path, monkeypatch):
    settings = {"epochs": 3, "model": "uresnet"}
    scalebridge.train(data, tmp_path / "calm", settings)
    written = interrupt_after(2, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        scalebridge.train(data, tmp_path / "model", settings)
    scalebridge.train(data, tmp_path / "model", settings)
    assert written.count("checkpoint.safetensors") == 3
    assert (tmp_path / "model/model.safetensors").read_bytes() == (tmp_path / "calm/model.safetensors").read_bytes()

    before = snapshot(tmp_path / "model")
    with pytest.raises(scalebridge.InputError, match="different model"):
        scalebridge.train(data, tmp_path / "model", settings | {"seed": 1})
    with pytest.raises(scalebridge.InputError, match="another command"):
        scalebridge.train(data, data, settings)
    assert snapshot(tmp_path / "model") == before


@pytest.mark.parametrize("preset", ["paper-directions", "paper-direct-k"])
def test_the_papers_studies_run_in_miniature(preset, tmp_path):
    tiny = {"data.realisations": 20, "data.size": 16, "data.workers": 0, "training.epochs": 1}
    results = scalebridge.compare(preset, tmp_path, tiny)
    assert len({each.description.fingerprint for each in results.values()}) == len(results) > 1
    assert all(f"models/{name}/report.html" in (tmp_path / "report.html").read_text() for name in results)


def test_the_loop_and_the_models_import_without_ray():
    code = "import sys; sys.modules['ray'] = None; import scalebridge.surrogates.networks.training"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
