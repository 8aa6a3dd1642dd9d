"""Training and prediction on a GPU, against the same on this machine's cores and against the solver on one of them."""

import tempfile
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from harness import best_time, discs, machine, table

import scalebridge
from scalebridge.configs.learning import Training
from scalebridge.ensemble.locations import open_folder
from scalebridge.geometry.image import VoxelImage
from scalebridge.pipelines.predict import Predictor
from scalebridge.pipelines.train import train
from scalebridge.pipelines.workers import RunOptions
from scalebridge.solvers.voxel.diffusion.flow import Darcy
from scalebridge.surrogates.networks.catalogue import ARCHITECTURES

TRAINED, HELD_OUT = 512, 16


def images_a_second(data, **settings):
    """In the fastest epoch after the first, with its reading, validation and checkpoint."""
    ends = []
    options = RunOptions(None, progress=lambda done, total: ends.append(time.perf_counter()))
    settings = Training(train=TRAINED, validation=HELD_OUT, test=1, **settings)
    with tempfile.TemporaryDirectory() as out:
        train(open_folder(data), settings, open_folder(out), options, lambda result, draft: None)
    return TRAINED / min(later - earlier for earlier, later in pairwise(ends))


def training(data, model, batch):
    gpu = images_a_second(data, model=model, batch=batch, epochs=4)
    cpu = images_a_second(data, model=model, batch=batch, epochs=2, device="cpu")
    return [model, batch, round(gpu), round(cpu), gpu / cpu]


def prediction(edge, batch):
    images = discs(edge, batch)
    on_gpu, on_cpu = (Predictor(None, 0.01, use_gpu=each) for each in (True, False))
    gpu, result = best_time(lambda: on_gpu.from_network(images), 5)
    cpu, _ = best_time(lambda: on_cpu.from_network(images))
    solver, _ = best_time(lambda: [Darcy("periodic").solve(VoxelImage.binary(each)) for each in images])
    return [f"{edge}²", batch, *(1e3 * each / batch for each in (gpu, cpu, solver)), float(np.median(result.gap))]


def main():
    if not torch.cuda.is_available():
        print("Skipping: torch can use no GPU.")
        return
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}; {machine()}")
    cases = ((64, 1), (64, 64), (256, 1), (256, 16), (1024, 1))
    header = ["Size", "Batch", "GPU, ms an image", "CPU", "Solver, one core", "Median gap"]
    table(header, (prediction(*case) for case in cases))
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch, "cells")
        study = {"realisations": TRAINED + HELD_OUT + 1, "faces": "pixels", "workers": 0}
        scalebridge.generate("porous", data, study, progress=False)
        cases = [(model, 8) for model in ARCHITECTURES] + [("potentials", 64), ("uresnet", 64)]
        table(["Model", "Batch", "GPU, images/s", "CPU", "Gain"], (training(data, *case) for case in cases))


if __name__ == "__main__":
    main()
