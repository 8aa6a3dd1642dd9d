import json
import subprocess
import sys

import numpy as np
import pytest
from darcy import reference_k
from support import PROGRAM, SMALL, require_module, require_program, sets, stored

import scalebridge


def on_ranks(ranks, *arguments):
    require_module("petsc4py")
    command = [require_program("mpiexec"), "-n", str(ranks), *PROGRAM, *map(str, arguments), "--json"]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


def test_a_lattice_on_two_ranks_equals_one_and_neither_holds_the_matrix(tmp_path):
    study = SMALL | {"lattice.bars": 8000, "tolerance": 1e-11, "realisations": 4}
    one, two = (json.loads(on_ranks(ranks, "specimen", "--realisation", 3, *sets(study)).stdout) for ranks in (1, 2))
    assert two["energy"] == pytest.approx(one["energy"], rel=1e-8)
    assert sum(two["entries_by_rank"]) == one["entries_by_rank"][0] > 1.8 * max(two["entries_by_rank"])
    scalebridge.generate("concrete", tmp_path, study)
    assert list(two["energy"].values()) == pytest.approx(stored(tmp_path)[-1, 3], rel=1e-8)


def test_workers_do_not_take_the_rank_of_the_process_that_started_them(tmp_path):
    study = SMALL | {"solver": "petsc", "realisations": 4, "chunk": 2}
    result = on_ranks(1, "generate", "concrete", "--out", tmp_path / "run", *sets(study | {"workers": 2}))
    assert result.returncode == 0, result.stderr
    assert "a worker" not in result.stderr
    scalebridge.generate("concrete", tmp_path / "calm", study)
    assert np.array_equal(stored(tmp_path / "run"), stored(tmp_path / "calm"))


@pytest.mark.parametrize("boundary", ["sealed", "periodic"])
def test_voxels_on_two_ranks_equal_one(tmp_path, boundary):
    pores = np.random.default_rng(0).random((15, 12, 13)) < 0.5
    pores[:, :, 5] = False
    np.save(tmp_path / "pores.npy", pores)
    arguments = "permeability", tmp_path / "pores.npy", "--solver", "mpi", "--boundary", boundary
    one, two = (np.array(json.loads(on_ranks(ranks, *arguments).stdout)["k"], dtype=float) for ranks in (1, 2))
    assert two == pytest.approx(one, rel=1e-8, nan_ok=True)
    assert two == pytest.approx(reference_k(pores, boundary), rel=1e-8, nan_ok=True)


def test_loose_options_are_refined_and_impossible_ones_leave_the_ranks_in_step():
    require_module("petsc4py")
    code = """
import numpy as np, pytest, scalebridge
from darcy import reference_k
pores = np.random.default_rng(0).random((14, 15, 13)) < 0.6
for options in ({"pc_type": "icc"}, {"ksp_type": "preonly", "pc_type": "jacobi"}):
    with pytest.raises((scalebridge.InputError, scalebridge.RunFailed), match="PETSc cannot|reached a relative"):
        scalebridge.permeability(pores, solver="mpi", petsc=options)
found = scalebridge.permeability(pores, solver="mpi", tolerance=1e-8, petsc={"ksp_rtol": 0.3})
assert found.k == pytest.approx(reference_k(pores, "sealed"), rel=1e-8, nan_ok=True)
"""
    subprocess.run([require_program("mpiexec"), "-n", "2", sys.executable, "-c", code], check=True, timeout=300)


def test_an_error_on_the_first_rank_ends_all_with_one_message():
    result = on_ranks(2, "permeability", "absent.tif", "--solver", "mpi")
    assert result.returncode == 2
    assert result.stderr.count("does not exist") == 1
