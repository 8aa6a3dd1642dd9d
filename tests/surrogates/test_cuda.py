"""What only a GPU shows. Where there is one, the other tests of training and prediction run on it too."""

import json

import numpy as np
import pytest
import torch
from darcy import reference_k
from hosts import Cluster
from support import run
from trainings import interrupt_after

import scalebridge
from scalebridge.geometry.shapes import Obstacles
from scalebridge.pipelines.predict import Predictor
from scalebridge.surrogates.networks.catalogue import ARCHITECTURES

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cells")
    scalebridge.generate("porous", folder, {"realisations": 120, "size": 32, "workers": 0})
    return folder


def losses(trained):
    return np.array([row["validation_loss"] for row in trained.description.history])


def stop_after_one_epoch(monkeypatch, *arguments):
    interrupt_after(1, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        scalebridge.train(*arguments)


@pytest.mark.parametrize("shape", [(64, 64), (61, 90), (128, 127)])
def test_the_bounds_hold_and_are_as_close_as_the_cpus(shape):
    rng = np.random.default_rng(1)
    images = np.array([Obstacles.random(rng, 9, (0.06, 0.14), (1, 1)).pores(shape) for _ in range(8)])
    exact = np.array([reference_k(each, "periodic").diagonal() for each in images])
    gpu, cpu = (Predictor(None, 0.01, use_gpu=each).from_network(images) for each in (True, False))
    assert ((gpu.lower <= exact + 1e-13) & (exact <= gpu.upper + 1e-13)).all()
    assert gpu.gap == pytest.approx(cpu.gap, rel=0.05)


@pytest.mark.parametrize("model", ARCHITECTURES)
def test_a_training_uses_the_gpu_and_resumes_there(data, model, tmp_path, monkeypatch):
    settings = {"epochs": 3, "model": model}
    torch.cuda.reset_peak_memory_stats()
    calm = scalebridge.train(data, tmp_path / "calm", settings)
    assert torch.cuda.max_memory_allocated() > torch.cuda.memory_allocated()
    stop_after_one_epoch(monkeypatch, data, tmp_path / "model", settings)
    # A GPU adds in no fixed order.
    assert losses(scalebridge.train(data, tmp_path / "model", settings)) == pytest.approx(losses(calm), rel=0.2)


@pytest.mark.parametrize("devices", [("cpu", "auto"), ("auto", "cpu")])
def test_a_training_resumes_on_the_other_device(data, devices, tmp_path, monkeypatch):
    calm = scalebridge.train(data, tmp_path / "calm", {"epochs": 4, "device": "cpu"})
    stop_after_one_epoch(monkeypatch, data, tmp_path / "model", {"epochs": 4, "device": devices[0]})
    moved = scalebridge.train(data, tmp_path / "model", {"epochs": 4, "device": devices[1]})
    assert losses(moved) == pytest.approx(losses(calm), rel=0.2)


@pytest.mark.parametrize("has_bfloat16", [True, False])
@pytest.mark.parametrize("model", ARCHITECTURES)
def test_mixed_precision_learns_as_well_as_single(data, model, has_bfloat16, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation=True: has_bfloat16)
    mixed, single = (
        scalebridge.train(data, tmp_path / each, {"epochs": 10, "model": model, "precision": each})
        for each in ("auto", "float32")
    )
    assert losses(mixed).min() < 1.3 * losses(single).min()
    assert not np.array_equal(losses(mixed), losses(single))


@pytest.fixture
def small_gpu():
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(2e8 / torch.cuda.get_device_properties(0).total_memory)
    yield
    torch.cuda.set_per_process_memory_fraction(1.0)


@pytest.mark.usefixtures("small_gpu")
def test_a_batch_too_large_for_the_gpu_is_one_clear_error(tmp_path):
    scalebridge.generate("porous", tmp_path / "data", {"realisations": 40, "size": 256, "workers": 0})
    with pytest.raises(scalebridge.RunFailed, match="out of memory"):
        scalebridge.train(tmp_path / "data", tmp_path / "model", {"epochs": 1, "batch": 32})


@pytest.mark.hosts
def test_a_cluster_trains_on_its_gpu(tmp_path):
    scalebridge.generate("porous", tmp_path / "data", {"realisations": 60, "size": 32, "workers": 0})
    here = scalebridge.train(tmp_path / "data", tmp_path / "here", {"epochs": 3})
    cluster = Cluster(tmp_path)
    # As in the templates: a node without cores can only train on its GPU.
    cluster.add_node("one", cores=0, gpus=1)
    options = ["--epochs", 3, "--address", cluster.address, "--json"]
    result = run("train", tmp_path / "data", "--out", tmp_path / "model", *options, timeout=120)
    assert result.returncode == 0, result.stderr
    assert [row["validation_loss"] for row in json.loads(result.stdout)["history"]] == pytest.approx(losses(here), 0.05)
