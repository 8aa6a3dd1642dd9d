"""One suite for all voxel back ends, against closed forms and an independent direct solver."""

import numpy as np
import pytest
import tifffile
from darcy import reference_k
from scipy.ndimage import gaussian_filter
from support import reference_data, require_module

from scalebridge.errors import InputError
from scalebridge.geometry.image import VoxelImage
from scalebridge.geometry.shapes import Obstacles
from scalebridge.solvers.errors import NotConvergedError
from scalebridge.solvers.linear.choice import SolverChoice
from scalebridge.solvers.linear.multigrid import cg
from scalebridge.solvers.voxel.diffusion.flow import Darcy

BOUNDARIES = ["sealed", "brownian", "periodic"]


@pytest.fixture(params=["auto", "scipy", "petsc"])
def solver(request):
    if request.param == "petsc":
        require_module("petsc4py")
    return SolverChoice(request.param, 1e-4)


def blobs(rng, shape, width, porosity):
    field = gaussian_filter(rng.standard_normal(shape), width, mode="wrap")
    return field < np.quantile(field, porosity)


def assert_right(solver, phases, values, boundary, spacing=None):
    phases = phases.astype(np.uint8)
    exact = reference_k(np.array(values)[phases], boundary, spacing)
    k = Darcy(boundary, solver, values).solve(VoxelImage(phases, spacing)).k
    assert np.array_equal(np.isnan(k), np.isnan(exact))
    assert np.array_equal(np.diag(k) == 0, np.diag(exact) < 1e-18)
    assert np.nanmax(np.abs(k - exact) / np.sqrt(np.outer(np.diag(exact), np.diag(exact)) + 1e-20)) < 1e-4


@pytest.mark.parametrize("boundary", BOUNDARIES)
@pytest.mark.parametrize("shape", [(8, 8), (8, 8, 8), (15, 17), (100, 37), (1, 9, 4), (5, 1), (1, 1)])
def test_an_open_image_gives_exactly_one(solver, boundary, shape):
    flow = Darcy(boundary, solver).solve(VoxelImage.binary(np.ones(shape)))
    assert np.diag(flow.k).tolist() == [1] * len(shape)
    assert np.nansum(np.abs(flow.k)) == pytest.approx(len(shape), abs=1e-9)


@pytest.mark.parametrize("boundary", ["sealed", "periodic"])
def test_layers_give_the_arithmetic_and_harmonic_means(solver, boundary):
    phases = np.broadcast_to(np.array([0, 0, 1, 1, 1, 0, 1], np.uint8)[:, None, None], (7, 5, 6))
    k = Darcy(boundary, solver, (3e-6, 3.0)).solve(VoxelImage(phases, (2.0, 1.0, 0.5))).k
    assert np.diag(k) == pytest.approx([7 / (3 / 3e-6 + 4 / 3), *[(9e-6 + 12) / 7] * 2], rel=1e-4)


@pytest.mark.parametrize("boundary", BOUNDARIES)
def test_what_is_not_connected_carries_nothing(solver, boundary):
    plane, short = np.ones((8, 8, 8), bool), np.zeros((8, 8), bool)
    plane[4], short[:6, 3] = False, True
    for pores in (np.zeros((8, 8), bool), plane, short, np.eye(8, dtype=bool)):
        flow = Darcy(boundary, solver).solve(VoxelImage.binary(pores))
        assert (flow.k[0, 0], flow.connected_porosity[0]) == (0, 0)
    island = np.zeros((8, 8), bool)
    island[:, 1], island[3:5, 4:6] = True, True
    flow = Darcy(boundary, solver).solve(VoxelImage.binary(island))
    assert (flow.k[0, 0], flow.connected_porosity[0]) == pytest.approx((1 / 8, 1 / 8))


def test_a_diagonal_stripe_and_its_mirror_image(solver):
    stripe = np.subtract(*np.indices((24, 24))) % 24 < 7
    k, mirrored = (Darcy("periodic", solver).solve(VoxelImage.binary(each)).k for each in (stripe, stripe[:, ::-1]))
    assert k[0, 1] == k[1, 0] == pytest.approx(k[0, 0], rel=1e-5)
    assert mirrored[0, 1] == pytest.approx(-k[0, 1], rel=1e-5)
    assert np.linalg.eigvalsh(k).min() > -1e-12


@pytest.mark.parametrize("values", [(0.0, 1.0), (0.0, 1.0, 1e-6), (0.3, 2.0, 0.0, 2.0)])
def test_small_random_images_of_any_shape(solver, values):
    for seed in range(150 if solver.backend == "auto" else 30):
        rng = np.random.default_rng(seed)
        shape = rng.integers(1, 11, rng.integers(2, 4))
        assert_right(solver, rng.integers(len(values), size=shape), values, BOUNDARIES[seed % 3])


HARD = {
    "2-D percolation threshold": lambda rng: (rng.random((120, 121)) < 0.6, (0.0, 1.0), None),
    "3-D percolation threshold": lambda rng: (rng.random((30, 31, 29)) < 0.33, (0.0, 1.0), None),
    "islands at 1e6": lambda rng: (blobs(rng, (96, 96), 2, 0.45), (1.0, 1e6), None),
    "noise at 1e6": lambda rng: (rng.random((14, 15, 14)) < 0.28, (1.0, 1e6), None),
    "noise at 1e9": lambda rng: (rng.random((60, 61)) < 0.55, (1e-9, 1.0), None),
    "many phases": lambda rng: (rng.integers(13, size=(60, 60)), tuple(3.0 ** np.arange(13)), None),
    "long voxels": lambda rng: (blobs(rng, (20, 20, 20), 1.5, 0.4), (0.0, 1.0), tuple(rng.permutation([1.0, 3, 30]))),
}


@pytest.mark.parametrize("case", HARD)
def test_hard_images_are_right_by_default(solver, case):
    for seed in range(12 if solver.backend == "auto" else 3):
        phases, values, spacing = HARD[case](np.random.default_rng(seed))
        assert_right(solver, phases, values, BOUNDARIES[seed % 3], spacing)


@pytest.mark.parametrize("boundary", BOUNDARIES)
def test_fields_conserve_mass_obey_darcy_and_carry_k(solver, boundary):
    pores, spacing = blobs(np.random.default_rng(0), (12, 14, 11), 1.5, 0.6), (2.0, 3.0, 2.5)
    flow = Darcy(boundary, SolverChoice(solver.backend, 1e-11), (0, 7.0)).solve(
        VoxelImage(pores.view(np.uint8), spacing), fields=True
    )
    for direction, fields in flow.fields.items():
        assert np.abs(sum(np.diff(flux, axis=a) / spacing[a] for a, flux in enumerate(fields.flux))).max() < 1e-3
        assert fields.flux[1][:, 1:-1] == pytest.approx(
            np.nan_to_num(-7 * np.diff(fields.pressure, axis=1) / 3), abs=1e-9
        )
        known = ~np.isnan(flow.k[direction])
        assert fields.centred_flux().mean(axis=(1, 2, 3))[known] == pytest.approx(flow.k[direction, known], abs=1e-4)


@pytest.mark.parametrize("boundary", ["sealed", "periodic"])
def test_threads_change_no_bit_and_the_error_estimate_holds(boundary):
    medium = VoxelImage.binary(blobs(np.random.default_rng(0), (70, 69, 70), 2, 0.4))
    one, two, three = (Darcy(boundary, SolverChoice("auto", 1e-4, threads)).solve(medium, [0]) for threads in (1, 2, 3))
    assert one.k[0, 0] == two.k[0, 0] == three.k[0, 0]
    exact = Darcy(boundary, SolverChoice(tolerance=1e-11)).solve(medium, [0]).k[0, 0]
    assert 0 < one.k[0, 0] / exact - 1 < one.error[0] <= 1e-4


@pytest.mark.parametrize(("dimensions", "edge", "fraction", "k"), [(2, 512, 0.3, 0.537580), (3, 80, 0.3, 0.605670)])
def test_regular_arrays_converge_to_the_published_values(dimensions, edge, fraction, k):
    radius = (fraction / (np.pi if dimensions == 2 else 4 * np.pi / 3)) ** (1 / dimensions)
    estimates = []
    for size in (edge // 2, edge):
        pores = Obstacles(np.full((1, dimensions), 0.5), np.array([radius])).pores((size,) * dimensions)
        # Maxwell's slope takes each grid's realised fraction to the nominal one.
        slope = -dimensions * (dimensions - 1) / (dimensions - 1 + fraction) ** 2
        solved = Darcy("periodic").solve(VoxelImage.binary(pores), [0]).k[0, 0]
        estimates.append(solved + slope * (fraction - 1 + pores.mean()))
    assert 2 * estimates[1] - estimates[0] == pytest.approx(k, rel=1.5e-3)


@pytest.mark.parametrize(("label", "k"), [(0, [0.204278, 0.205125, 0.187788]), (85, [0.037941, 0.034951, 0.032549])])
def test_the_electrode(label, k):
    pores = tifffile.imread(reference_data("electrode.tiff"))[78:178, 78:178, 78:178] == label
    assert np.diag(Darcy("sealed").solve(VoxelImage.binary(pores)).k) == pytest.approx(k, rel=1e-4)


def test_stopping_early_is_an_error(monkeypatch):
    monkeypatch.setattr(cg, "_MOST_ITERATIONS", 2)
    with pytest.raises(NotConvergedError):
        Darcy("sealed").solve(VoxelImage.binary(blobs(np.random.default_rng(0), (64, 64), 2, 0.7)))


@pytest.mark.parametrize(("permeabilities", "spacing"), [((-1, 1), None), ((1e-12, 1), None), ((0, 1), (1, 0))])
def test_a_senseless_medium_is_refused(permeabilities, spacing):
    with pytest.raises(InputError):
        Darcy(permeabilities=permeabilities).solve(VoxelImage(np.ones((4, 4), np.uint8), spacing))


def test_single_precision_that_breaks_down_is_done_again_in_double():
    darcy, values = Darcy("periodic", SolverChoice(), (0, 1e-3, 1.0)), np.array([0, 1e-3, 1.0])
    for seed in (195, 672, 694, 1181, 2093, 2279):
        labels = np.digitize(gaussian_filter(np.random.default_rng(seed).standard_normal((24, 24)), 1.5), [-0.08, 0.05])
        exact = reference_k(values[labels], "periodic")
        assert darcy.solve(VoxelImage(labels.astype(np.uint8))).k == pytest.approx(
            exact, abs=1e-5 * exact.max() + 1e-15
        )
