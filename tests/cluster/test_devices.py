"""Who opens a GPU. No test has one: torch is told that there is one, and would fail on opening it."""

import json

import pytest
import torch
from hosts import Cluster
from support import run

import scalebridge
from scalebridge.cluster.placement import Placement, place
from scalebridge.surrogates.networks.potential import PotentialNetwork

STUDY = {"realisations": 6, "size": 16, "workers": 0, "surrogate.tolerance": 0.01}


@pytest.fixture
def one_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)


@pytest.mark.parametrize(
    ("workers", "gpus", "device", "usable", "expected"),
    [
        (None, 0, "auto", 0, (1, False)),
        (None, 0, "auto", 4, (4, True)),
        (2, 0, "auto", 4, (2, True)),
        (2, 0, "auto", 1, (2, False)),
        (None, 0, "cpu", 4, (1, False)),
        (2, 0, "cpu", 4, (2, False)),
        (None, 2, "auto", 4, (2, True)),
    ],
)
def test_placement(workers, gpus, device, usable, expected):
    for can_grow in (False, True):
        assert place(workers, gpus, device, usable, can_grow) == Placement(*expected)


def test_gpus_that_are_asked_for_are_awaited_only_on_a_cluster():
    assert place(None, 4, "auto", 0, can_grow=True) == Placement(4, True)
    with pytest.raises(scalebridge.InputError, match=r"2 GPUs.*can use 1"):
        place(2, 1, "auto", 1, can_grow=False)
    with pytest.raises(scalebridge.InputError, match="leave one of them out"):
        place(None, 1, "cpu", 1, can_grow=True)


@pytest.mark.usefixtures("one_gpu")
def test_a_studys_network_opens_no_gpu(tmp_path):
    scalebridge.generate("porous", tmp_path, STUDY)
    status = scalebridge.status(tmp_path)
    assert (status.state, status.cases[0].failures) == ("complete", {})


def test_the_cpu_can_be_chosen_and_the_choice_is_no_part_of_the_model(tmp_path, monkeypatch):
    scalebridge.generate("porous", tmp_path / "data", {"realisations": 12, "size": 16, "workers": 0})
    with monkeypatch.context() as changed:
        changed.setattr("scalebridge.pipelines.train.usable_gpus", lambda: 1)
        first = scalebridge.train(tmp_path / "data", tmp_path / "model", {"epochs": 1, "device": "cpu"})
    again = scalebridge.train(tmp_path / "data", tmp_path / "model", {"epochs": 1})
    assert again.description.history == first.description.history != []


def exhaust_gpu():
    raise torch.OutOfMemoryError("CUDA out of memory")


@pytest.mark.parametrize("exhaust", [exhaust_gpu, lambda: torch.empty(2**60, dtype=torch.uint8)])
def test_torchs_lack_of_memory_stops_the_run_and_fails_no_realisation(tmp_path, monkeypatch, exhaust):
    potentials, calls = PotentialNetwork.potentials, []

    def third_exhausts(network, cells):
        calls.append(cells)
        return exhaust() if len(calls) == 3 else potentials(network, cells)

    monkeypatch.setattr(PotentialNetwork, "potentials", third_exhausts)
    for state in ("interrupted", "complete"):
        try:
            scalebridge.generate("porous", tmp_path, STUDY | {"chunk": 1})
        except scalebridge.RunFailed as error:
            calls.append(str(error))
        status = scalebridge.status(tmp_path)
        assert (status.state, status.cases[0].failures) == (state, {})
    assert calls[3].startswith("torch ran out of memory")


@pytest.mark.hosts
@pytest.mark.slow
def test_gpus_that_ray_counts_and_torch_cannot_use_are_passed_over(tmp_path):
    if torch.cuda.is_available():
        pytest.skip("needs a machine without a GPU")
    scalebridge.generate("porous", tmp_path / "data", {"realisations": 20, "size": 16, "workers": 0})
    cluster = Cluster(tmp_path)
    cluster.add_node("one", cores=2, gpus=1)
    options = ["--epochs", 1, "--workers", 2, "--address", cluster.address, "--json"]
    result = run("train", tmp_path / "data", "--out", tmp_path / "model", *options)
    assert result.returncode == 0, result.stderr
    assert "torch cannot use the GPUs" in result.stderr
    assert len(json.loads(result.stdout)["history"]) == 1
