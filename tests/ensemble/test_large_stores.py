import re
import signal
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from support import PROGRAM, ROOT, sets, snapshot, stored, wait_for
from toys import fill

import scalebridge
from scalebridge.ensemble import examples
from scalebridge.ensemble.examples import Examples
from scalebridge.ensemble.locations import open_folder
from scalebridge.pipelines.scaling import Trivial


@pytest.mark.slow
def test_millions_of_realisations_need_no_more_files_or_driver_memory(tmp_path):
    peaks = []
    for count in (1_000_000, 4_000_000):
        tracemalloc.start()
        fill(tmp_path / str(count), count, Trivial())
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert len(snapshot(tmp_path / str(count))) < 2100
    assert peaks[1] < peaks[0] + 2**20
    assert np.array_equal(stored(tmp_path / "1000000", "value"), np.arange(1_000_000))


def test_examples_stream_through_a_small_buffer_each_once(tmp_path, monkeypatch):
    fill(tmp_path, 200, Trivial(), chunk=16)
    monkeypatch.setattr(examples, "_SHUFFLED_BYTES", 300)
    chosen = Examples(open_folder(tmp_path), ("value",), np.arange(5, 197, 2))
    shuffled = np.array([batch["value"] for batch in chosen.batches(6, np.random.default_rng(0))])
    assert shuffled.shape == (16, 6)
    assert sorted(shuffled.ravel()) == chosen.realisations.tolist() != shuffled.ravel().tolist()
    assert np.concatenate([batch["value"] for batch in chosen.shard(1, 5).batches(7)]).tolist() == list(
        range(43, 81, 2)
    )


@pytest.mark.slow
def test_dask_inspects_a_store_larger_than_its_memory_while_it_is_written(tmp_path):
    study = {"realisations": 1600, "size": 128, "chunk": 16, "workers": 0}
    writer = subprocess.Popen(
        [*PROGRAM, "generate", "porous", "--out", tmp_path, *sets(study)], stderr=subprocess.DEVNULL
    )
    wait_for(lambda: (tmp_path / "ensemble.zarr/progress/marks/c/0/1").exists(), "a chunk")

    def inspect():
        text = subprocess.check_output([sys.executable, ROOT / "examples/inspect_with_dask.py", tmp_path], text=True)
        return map(float, re.match(r"(\d+) of 1600 realisations, mean flux (.*)", text).groups())

    # Stopped, it is a live run at a moment that does not depend on this machine's speed.
    writer.send_signal(signal.SIGSTOP)
    assert scalebridge.status(tmp_path).state == "running"
    count, mean = inspect()
    assert 32 <= count < 1600
    assert mean == pytest.approx(stored(tmp_path, "k")[: int(count), 0, 0].mean(), abs=1e-4)
    writer.send_signal(signal.SIGCONT)
    assert writer.wait() == 0
    assert scalebridge.open_ensemble(tmp_path).flux.nbytes > 400e6
    assert list(inspect()) == pytest.approx([1600, stored(tmp_path, "k")[:, 0, 0].mean()], abs=1e-4)
