import numpy as np
import pytest

from scalebridge.geometry.image import VoxelImage
from scalebridge.geometry.shapes import Obstacles
from scalebridge.solvers.linear.choice import SolverChoice
from scalebridge.solvers.porous import brownian
from scalebridge.solvers.voxel.diffusion.flow import Darcy


@pytest.fixture
def pores():
    image = Obstacles.random(np.random.default_rng(3), 5, (0.08, 0.16), (1, 1.2)).pores((15, 18))
    image[5:10, 8:13], image[7, 10] = False, True
    return image


def test_the_transition_matrix_has_the_papers_example_column():
    column = brownian.transition_matrix(np.ones((2, 2), bool)).toarray()[:, 2]
    # Up and down both lead to the other row; leaving on the left is shared between the two inlet pixels.
    assert column.tolist() == [1 / 2 + 1 / 8, 0, 1 / 8, 1 / 4]


def test_iteration_reaches_the_directly_solved_state(pores):
    assert brownian.transition_matrix(pores).sum(axis=0) == pytest.approx(pores.ravel() * 1.0)
    stationary = brownian.stationary_state(pores, 1e-12)
    assert brownian.iterate(pores, [20_000])[0] == pytest.approx(stationary, abs=1e-8)
    assert stationary[7, 10] == 0
    k = Darcy("brownian", SolverChoice(tolerance=1e-10)).solve(VoxelImage.binary(pores)).k[1, 1]
    assert brownian.permeability_of_state(pores, stationary) == pytest.approx(k, rel=1e-5)


def test_the_walk_agrees_within_its_sampling_error_at_every_snapshot(pores):
    particles, snapshots = 100_003, [0, 7, 100, 3000]
    counts = brownian.walk(pores, particles, snapshots, threads=2)
    for observed, probability in zip(counts, brownian.iterate(pores, snapshots), strict=True):
        expected = particles * probability
        assert (observed.sum(), observed[expected == 0].sum()) == (particles, 0)
        enough = expected > 10
        chi_squared = ((observed - expected)[enough] ** 2 / expected[enough]).sum()
        assert chi_squared < enough.sum() + 4 * np.sqrt(2 * enough.sum())
    assert np.array_equal(counts[:3], brownian.walk(pores, particles, snapshots[:3], threads=1))


def test_a_blocked_cell_fills_evenly_up_to_the_wall():
    pores = np.ones((4, 6), bool)
    pores[:, 3] = False
    assert brownian.stationary_state(pores)[0].tolist() == pytest.approx([1 / 12] * 3 + [0] * 3)


def test_the_diagonal_view_runs_along_a_diagonal_stripe():
    stripe = np.subtract(*np.indices((60, 60))) % 60 < 30
    along, across = (
        Darcy("brownian").solve(VoxelImage.binary(brownian._diagonal_view(each))) for each in (stripe, stripe[::-1])
    )
    assert along.k[1, 1] == pytest.approx(0.5, abs=0.03)
    assert across.k[0, 0] == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("wrapped", [True, False])
def test_images_of_obstacles_match_their_distance_function(wrapped):
    for box, shape in (((1, 1), (40, 40)), ((1, 1, 1), (16, 16, 16))):
        obstacles = Obstacles.random(np.random.default_rng(1), 6, (0.1, 0.3), box, wrapped)
        centres = (np.indices(shape).reshape(len(shape), -1).T + 0.5) / shape[0]
        assert np.array_equal(obstacles.pores(shape).ravel(), obstacles.distance(centres) > 0)


def test_a_quarter_turn_turns_the_image():
    obstacles = Obstacles.random(np.random.default_rng(1), 6, (0.1, 0.2), (1, 1))
    assert np.array_equal(obstacles.rotated(90).pores((32, 32)), np.rot90(obstacles.pores((32, 32))))
