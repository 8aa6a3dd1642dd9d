"""Faults on a Ray cluster of several nodes. Each ends with the undisturbed values, or a clear error and a resume."""

import os
import random
import re
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from importlib import resources

import numpy as np
import pytest
from hosts import Cluster, cover, shell
from support import PROGRAM, ROOT, SMALL, run, run_json, sets, snapshot, stored, wait_for
from toys import Toy, expected, fill, solved

import scalebridge
from scalebridge.cluster.runtime import ray_runtime
from scalebridge.ensemble.errors import RefusedError
from scalebridge.ensemble.locations import open_folder
from scalebridge.ensemble.store import EnsembleStore

pytestmark = pytest.mark.hosts
ON_CLUSTER = SMALL | {"workers": None}


@pytest.mark.slow
def test_nodes_come_go_and_hang(tmp_path):
    cluster = Cluster(tmp_path)
    doomed, _ = cluster.add_node("doomed"), cluster.add_node("steady")
    toy = Toy(seconds=0.6, scratch=str(tmp_path), mishap="hang")

    def nodes():
        return {node for *_, node in solved(tmp_path)}

    with ray_runtime(cluster.address, 0), ThreadPoolExecutor() as background:
        run = background.submit(fill, tmp_path / "run", 160, toy, workers=None, hang_after=8)
        wait_for(lambda: run.done() or nodes() == {"doomed", "steady"}, "both nodes to work")
        doomed.kill()
        cluster.add_node("late")
        run.result()
    assert nodes() == {"doomed", "steady", "late"}
    assert (tmp_path / "happened").exists()
    assert np.array_equal(stored(tmp_path / "run", "value"), expected(160))


@pytest.mark.slow
def test_a_node_without_the_folder_or_with_other_code_is_refused_before_any_solve(tmp_path):
    cluster, toy = Cluster(tmp_path), Toy(scratch=str(tmp_path))
    (tmp_path / "local").mkdir()
    cluster.add_node("apart", before=f"mount -t tmpfs tmpfs {tmp_path}/local")
    with ray_runtime(cluster.address, 0):
        with pytest.raises(RefusedError, match=r"do not share the folder.*s3://"):
            fill(tmp_path / "local/run", 8, toy, workers=None)

        shutil.copytree(str(resources.files("scalebridge")), tmp_path / "other/scalebridge")
        with (tmp_path / "other/scalebridge/solvers/packing.py").open("a") as source:
            source.write("# changed\n")
        cluster.add_node("stale", before=f"export PYTHONPATH={tmp_path}/other:$PYTHONPATH")
        with pytest.raises(RefusedError, match="install the same checkout"):
            fill(tmp_path / "run", 8, toy, workers=None)
    assert solved(tmp_path) == []


@pytest.mark.slow
def test_a_full_disk_and_damaged_chunks_end_in_the_undisturbed_energies(tmp_path):
    study, out = ON_CLUSTER | {"realisations": 200, "chunk": 5}, tmp_path / "disk/run"
    scalebridge.generate("concrete", tmp_path / "calm", study | {"workers": 0})
    cover(tmp_path / "disk", "-o size=300k")
    cluster = Cluster(tmp_path)
    cluster.add_node("one"), cluster.add_node("two")
    arguments = ["upscale", "concrete", "--out", out, "--address", cluster.address, *sets(study)]

    full = run(*arguments)
    assert full.returncode == 1
    assert re.search("No space left on device.*resumes", full.stderr, re.DOTALL)
    assert "Traceback" not in full.stderr
    shell(f"mount -o remount,size=50m {tmp_path}/disk")
    # Which chunks were finished before the disk filled depends on how fast each node started.
    first, second = list(EnsembleStore(open_folder(out)).marks(0, 200))[:2]
    (out / f"ensemble.zarr/energy/c/0/{first}/0").write_bytes(b"damaged")
    (out / f"ensemble.zarr/energy/c/0/{second}/0").unlink()
    record = run_json(*arguments)["run"]
    assert record["damaged_chunks"] == 2
    assert record["reused"] > 0
    assert np.array_equal(stored(out), stored(tmp_path / "calm"))

    wrong_token = run(
        "generate", "porous", "--address", cluster.address, cwd=tmp_path, env=os.environ | {"RAY_AUTH_TOKEN": "x"}
    )
    assert wrong_token.returncode == 2


@pytest.mark.slow
def test_ray_job_submit(tmp_path):
    Cluster(tmp_path, dashboard=True).add_node("one")
    options = f"--out {tmp_path}/run --set lattice.bars=3000 --set realisations=20 --set inclusions=5"
    shell(f"ray job submit --address http://127.0.0.1:8265 -- python {ROOT}/pipelines/upscale.py concrete {options}")
    scalebridge.generate("concrete", tmp_path / "calm", SMALL)
    assert np.array_equal(stored(tmp_path / "run")[0], stored(tmp_path / "calm")[0, :20])


@pytest.mark.slow
def test_the_driver_killed_at_twenty_random_moments(tmp_path):
    study, out = ON_CLUSTER | {"realisations": 12_000, "chunk": 25, "lattice.bars": 8000}, tmp_path / "run"
    scalebridge.generate("concrete", tmp_path / "calm", study | {"workers": 0, "chunk": 1000})
    cluster = Cluster(tmp_path)
    cluster.add_node("one"), cluster.add_node("two")
    arguments = ["generate", "concrete", "--out", str(out), "--address", cluster.address, *sets(study)]
    moments, finished, interrupted = random.Random(0), {}, 0

    def marks():
        return snapshot(out / "ensemble.zarr/progress/marks/c")

    for attempt in range(20):
        driver = subprocess.Popen(PROGRAM + arguments, stderr=subprocess.PIPE, text=True)
        # Half of the kills fall into the start-up, and half among the writes.
        if attempt % 2:
            wait_for(lambda: len(marks()) > len(finished) or driver.poll() is not None, "a chunk")  # noqa: B023
        time.sleep(moments.uniform(0, 0.5 if attempt % 2 else 3))
        assert driver.poll() is None, driver.stderr.read()
        driver.kill()
        driver.wait()
        assert finished.items() <= marks().items()
        interrupted += len(marks()) > len(finished)
        finished = marks()
    assert interrupted >= 10
    assert run(*arguments).returncode == 0
    assert finished.items() <= marks().items()
    assert np.array_equal(stored(out), stored(tmp_path / "calm"))
