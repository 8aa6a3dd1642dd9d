"""Flow around known shapes, with the open share of each face as its conductance."""

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import spsolve

from scalebridge.geometry.apertures import STEPS, cut
from scalebridge.geometry.fibres import FibreCell, random_directions
from scalebridge.geometry.shapes import ObstacleCell, Obstacles, box_of
from scalebridge.solvers.linear.choice import SolverChoice
from scalebridge.solvers.voxel.diffusion.flow import Darcy

PERIODIC = Darcy("periodic", SolverChoice(tolerance=1e-6))


def direct(image, axis, periodic):
    """k of the same faces, from a plain assembled network."""
    cells, length = np.arange(image.labels.size).reshape(image.shape), image.shape[axis]
    ends, weights, drops = [], [], []
    for along, apertures in enumerate(image.apertures):
        own, shares = np.moveaxis(cells, along, 0), np.moveaxis(apertures, along, 0) / STEPS
        links = [(own[:-1], own[1:], shares[1:-1], 0)]
        if periodic:
            links.append((own[-1], own[0], shares[0], along == axis))
        elif along == axis:
            outside = np.full_like(own[0], cells.size)
            links += [(outside, own[0], 2 * shares[0], 1), (own[-1], outside, 2 * shares[-1], 0)]
        for first, second, weight, drop in links:
            ends.append(np.column_stack([first[weight > 0], second[weight > 0]]))
            weights.append(weight[weight > 0])
            drops.append(np.full(len(weights[-1]), float(drop)))
    ends, weights, drops = map(np.concatenate, (ends, weights, drops))
    rows = np.arange(len(ends)).repeat(2)
    rise = sparse.csc_array((np.tile([1.0, -1.0], len(ends)), (rows, ends.ravel())), (len(ends), cells.size + 1))
    fixed = np.unique(connected_components(rise.T @ rise)[1], return_index=True)[1]
    rise = rise[:, np.setdiff1d(np.arange(cells.size + 1), fixed)]
    values = spsolve((rise.T @ sparse.diags_array(weights) @ rise).tocsc(), -rise.T @ (weights * drops))
    return weights @ (rise @ values + drops) ** 2 * length**2 / cells.size


@pytest.mark.parametrize(
    ("radius", "dimensions", "published"),
    [((0.3 / np.pi) ** 0.5, 2, 0.537580), ((0.225 / np.pi) ** (1 / 3), 3, 0.605670)],
)
def test_arrays_of_discs_and_spheres_converge_in_second_order(radius, dimensions, published):
    one = Obstacles(np.array([[0.43, 0.51, 0.2][:dimensions]]), np.array([radius]))
    images = [cut(ObstacleCell(one, (size,) * dimensions), True) for size in (16, 64)]
    coarse, fine = (abs(PERIODIC.solve(image, [0]).k[0, 0] / published - 1) for image in images)
    assert fine < min(2e-4, coarse / 10)
    assert images[1].porosity == pytest.approx(0.7, abs=1e-3)


def test_the_default_cells_are_within_half_a_per_cent_of_four_times_finer_ones_and_pixels_are_not():
    cells = [Obstacles.random(np.random.default_rng(seed), 9, (0.06, 0.14), (1, 1)) for seed in range(20)]

    def mean(image):
        return np.mean([PERIODIC.solve(image(each)).k.trace() for each in cells])

    fine = mean(lambda each: cut(ObstacleCell(each, (256, 256)), True))
    assert mean(lambda each: cut(ObstacleCell(each, (64, 64)), True)) == pytest.approx(fine, rel=0.002)
    assert mean(lambda each: ObstacleCell(each, (64, 64)).voxels()) < 0.97 * fine


@pytest.mark.parametrize("boundary", ["periodic", "sealed"])
@pytest.mark.parametrize("backend", ["auto", "scipy"])
def test_crowded_cells_match_a_direct_solve_also_where_they_are_blocked(boundary, backend):
    blocked = 0
    for seed in range(60):
        rng = np.random.default_rng(seed)
        shape = tuple(rng.integers(5, 30, 2).tolist() if seed % 3 else rng.integers(4, 10, 3).tolist())
        box = box_of(shape)
        count = int(rng.uniform(5, 30) * np.prod(box) * 8 ** (len(shape) - 2)) + 1
        cell = ObstacleCell(Obstacles.random(rng, count, (0.03, 0.18), box, wrapped=bool(seed % 2)), shape)
        image = cut(cell, boundary == "periodic")
        found = Darcy(boundary, SolverChoice(backend, 1e-6)).solve(image).k.diagonal()
        truth = [direct(image, axis, boundary == "periodic") for axis in range(len(shape))]
        assert found == pytest.approx(truth, rel=1e-6, abs=1e-12)
        blocked += not found.all()
    assert 5 < blocked < 55


def test_the_faces_of_fibres_leave_the_volume_that_fine_voxels_do():
    rng = np.random.default_rng(0)
    shapes = rng.random((12, 3)), random_directions(rng, 12, 0, 60), np.full(12, 0.07), 0.8
    assert cut(FibreCell(*shapes, (20,) * 3), True).porosity == pytest.approx(
        FibreCell(*shapes, (200,) * 3).voxels().share(1), abs=5e-4
    )


def test_along_aligned_fibres_k_is_the_open_area():
    fibre = FibreCell(np.array([[0.3, 0.41, 0.9]]), np.eye(3)[:1], np.array([0.2]), 1.0, (16,) * 3)
    assert PERIODIC.solve(cut(fibre, True), [0]).k[0, 0] == pytest.approx(1 - np.pi * 0.04, abs=5e-4)
