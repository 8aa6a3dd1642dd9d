"""Large images take whole-number pressures and a short residual. Their k is that of the direct solve."""

import numpy as np
import pytest
from darcy import reference_k
from scipy.ndimage import gaussian_filter

from scalebridge.geometry.image import VoxelImage
from scalebridge.solvers.linear.choice import SolverChoice
from scalebridge.solvers.voxel.diffusion import compact
from scalebridge.solvers.voxel.diffusion.flow import Darcy


@pytest.fixture
def compact_answers(monkeypatch):
    """Every image counts as large. Lists what each compact solve gave."""
    answers, solve = [], compact.CompactFlow.solve
    monkeypatch.setattr(compact, "FEWEST_VOXELS", 0)
    monkeypatch.setattr(compact.CompactFlow, "solve", lambda *given: answers.append(solve(*given)) or answers[-1])
    return answers


def blobs(shape, porosity, seed=0, width=1.5):
    field = gaussian_filter(np.random.default_rng(seed).standard_normal(shape), width)
    return field < np.quantile(field, porosity)


@pytest.mark.parametrize("tolerance", [1e-3, 1e-6])
@pytest.mark.parametrize(
    ("shape", "porosity"), [((21, 18, 23), 0.2), ((17, 24, 20), 0.6), ((90, 71), 0.55), ((1, 40, 33), 0.7), ((9, 9), 1)]
)
def test_it_meets_its_tolerance(compact_answers, shape, porosity, tolerance):
    for seed in range(4):
        pores = blobs(shape, porosity, seed)
        found = Darcy("sealed", SolverChoice(tolerance=tolerance)).solve(VoxelImage.binary(pores))
        assert found.k.diagonal() == pytest.approx(reference_k(pores, "sealed").diagonal(), rel=tolerance, abs=1e-12)
    assert len(compact_answers) == 4 * len(shape)
    assert all(compact_answers)


def test_phases_masks_and_uneven_voxels_give_what_double_precision_does(compact_answers):
    labels = (blobs((20, 22, 24), 0.7).astype(np.uint8) + blobs((20, 22, 24), 0.3)).astype(np.uint8)
    core = np.broadcast_to(np.hypot(*np.ogrid[-11:11, -12:12]) < 10, labels.shape)
    for values, spacing, mask in [((0, 1, 3), None, None), ((0, 2, 2), (1, 3, 2), None), ((4, 0, 4), None, core)]:
        image = VoxelImage(labels, spacing, mask)
        short, long = (Darcy("sealed", SolverChoice(tolerance=each), values).solve(image) for each in (1e-6, 1e-10))
        assert short.k == pytest.approx(long.k, rel=1e-6, nan_ok=True)
        assert short.connected_porosity == pytest.approx(long.connected_porosity, nan_ok=True)
    assert len(compact_answers) == 7
    assert all(compact_answers)


@pytest.mark.parametrize(
    ("edge", "tolerance", "is_compact"), [(257, 1e-4, True), (513, 1e-4, True), (901, 1e-6, False), (1301, 1e-4, False)]
)
def test_a_winding_channel_is_within_its_stated_error_and_a_long_one_gives_way_to_double_precision(
    compact_answers, edge, tolerance, is_compact
):
    pores = np.zeros((edge, edge), bool)
    pores[1::2] = pores[::4, 0] = pores[2::4, -1] = True
    found = Darcy("sealed", SolverChoice(tolerance=tolerance)).solve(VoxelImage.binary(pores), [0])
    assert abs(found.k[0, 0] * pores.sum() - 1) <= found.error[0] <= tolerance
    assert bool(compact_answers[0]) == is_compact


@pytest.mark.parametrize("boundary", ["sealed", "periodic"])
def test_threads_change_no_bit_of_a_solve_whose_set_up_and_coarse_levels_they_share(boundary):
    image = VoxelImage.binary(blobs((130, 80, 71), 0.4, width=2))
    one, *more = (Darcy(boundary, SolverChoice("auto", 1e-4, threads)).solve(image, [0, 2]) for threads in (1, 2, 5))
    for each in more:
        assert np.array_equal(each.k, one.k, equal_nan=True)
        assert np.array_equal(each.error, one.error, equal_nan=True)
