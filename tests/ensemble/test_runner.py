import json
import shutil

import numpy as np
import pytest
import xarray
from support import snapshot, stored
from toys import Toy, expected, fill, solved

import scalebridge
from scalebridge.ensemble.errors import RefusedError, RunError
from scalebridge.ensemble.locations import open_folder
from scalebridge.ensemble.store import EnsembleStore
from scalebridge.pipelines.workers import RunOptions


@pytest.mark.filterwarnings("error")
def test_the_store_opens_with_plain_xarray(tmp_path):
    fill(tmp_path, 10, seed=3)
    dataset = xarray.open_zarr(tmp_path / "ensemble.zarr")
    assert dataset.value.dims == ("size", "realisation", "part")
    assert dataset.value.units == "mm"
    assert dataset.value.chunks is not None
    assert np.array_equal(dataset.value.sel(size=2, part="b"), expected(10)[1, :, 1])
    assert (dataset.seed, dataset.format_version, dataset.configuration["realisations"]) == (3, 1, 10)
    assert dataset.versions["numpy"] == np.__version__


def test_a_run_grows_without_repeating_a_solve_and_never_shrinks(tmp_path):
    toy = Toy(scratch=str(tmp_path))
    for count, new in ((6, 12), (6, 0), (13, 14), (3, 0)):
        assert fill(tmp_path / "run", count, toy).solved == new
    assert len(solved(tmp_path)) == 26
    assert np.array_equal(stored(tmp_path / "run", "value"), expected(13))
    assert len(EnsembleStore(open_folder(tmp_path / "run")).gather(0, 3, ["value"])[0]["value"]) == 3


def test_an_interrupted_run_reads_as_nan_and_resumes(tmp_path):
    def stop(done, total):
        assert scalebridge.status(tmp_path).state == "running"
        if done >= 12:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fill(tmp_path, 20, options=RunOptions(progress=stop))
    status = scalebridge.status(tmp_path)
    assert (status.state, [case.finished for case in status.cases]) == ("interrupted", [8, 4])
    assert np.isnan(stored(tmp_path, "value")).sum() == 2 * 28
    assert fill(tmp_path, 20).solved == 28
    assert np.array_equal(stored(tmp_path, "value"), expected(20))
    assert scalebridge.status(tmp_path).state == "complete"


def test_a_failure_is_recorded_alone_and_retried_only_on_request(tmp_path):
    fill(tmp_path, 10, Toy(failing=(5,)))
    assert scalebridge.status(tmp_path).cases[1].failures == {5: "ArithmeticError: no equilibrium"}
    values, failures = EnsembleStore(open_folder(tmp_path)).gather(0, 10, ["value"])
    assert np.array_equal(values["value"], np.delete(expected(10)[0], 5, axis=0))
    assert list(failures) == [5]
    assert fill(tmp_path, 10).solved == 0
    assert fill(tmp_path, 10, options=RunOptions(retry_failed=True)).solved == 2
    assert np.array_equal(stored(tmp_path, "value"), expected(10))


def test_a_run_in_which_nothing_works_stops_early_and_starts_afresh(tmp_path):
    with pytest.raises(RunError, match=r"all 32 realisations.*no equilibrium"):
        fill(tmp_path, 100, Toy(failing=tuple(range(100))))
    fill(tmp_path, 100)
    assert np.array_equal(stored(tmp_path, "value"), expected(100))


@pytest.mark.parametrize("damage", ["delete", "garbage", "truncate", "empty", "swap", "mark"])
def test_a_damaged_chunk_is_found_and_solved_again(tmp_path, damage):
    fill(tmp_path, 10)
    chunks = tmp_path / "ensemble.zarr/value/c/0"
    path = tmp_path / "ensemble.zarr/progress/marks/c/0/1" if damage == "mark" else chunks / "1/0"
    if damage == "delete":
        path.unlink()
    elif damage == "swap":
        shutil.copy(chunks / "0/0", path)
    else:
        path.write_bytes({"truncate": path.read_bytes()[:-9], "empty": b""}.get(damage, b"not what was written"))
    with pytest.raises(RunError, match="chunk 1"):
        EnsembleStore(open_folder(tmp_path)).gather(0, 10, ["value"])
    assert fill(tmp_path, 10).solved == 4
    assert np.array_equal(stored(tmp_path, "value"), expected(10))


def test_another_study_and_a_second_driver_change_nothing(tmp_path):
    fill(tmp_path, 10)
    before = snapshot(tmp_path)
    with pytest.raises(RefusedError, match="seed was 0, now 1"):
        fill(tmp_path, 20, seed=1)
    with open_folder(tmp_path).claim(), pytest.raises(RefusedError, match="another driver"):
        fill(tmp_path, 20)
    assert snapshot(tmp_path) == before


def test_the_users_own_files_are_not_overwritten(tmp_path):
    (tmp_path / "summary.json").write_text("# my notes")
    with pytest.raises(RefusedError, match=r"summary\.json"):
        fill(tmp_path, 4)
    assert [path.name for path in tmp_path.iterdir()] == ["summary.json"]


def test_a_store_from_a_newer_release_is_refused(tmp_path):
    fill(tmp_path, 4)
    path = tmp_path / "ensemble.zarr/zarr.json"
    metadata = json.loads(path.read_text())
    metadata["attributes"]["format_version"] = 99
    path.write_text(json.dumps(metadata))
    with pytest.raises(scalebridge.InputError, match="upgrade"):
        scalebridge.status(tmp_path)


def test_a_driver_killed_while_creating_the_store_leaves_one_that_resumes(tmp_path):
    fill(tmp_path, 4)
    for name in ("progress", "value"):
        shutil.rmtree(tmp_path / "ensemble.zarr" / name)
    assert scalebridge.status(tmp_path).state == "interrupted"
    fill(tmp_path, 4)
    assert np.array_equal(stored(tmp_path, "value"), expected(4))
