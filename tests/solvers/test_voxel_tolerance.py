"""The tolerance holds at every accepted contrast, against a direct solve that is itself right there."""

from fractions import Fraction

import numpy as np
import pytest
from darcy import reference_k
from hard_images import hard_image
from star_mesh import exact_k
from support import require_module

from scalebridge.geometry.image import VoxelImage
from scalebridge.solvers.linear.choice import SolverChoice
from scalebridge.solvers.voxel.diffusion.flow import Darcy

PARTICLES = [0x1803, 0x1881, 0x1800, 0x1800, 0x0800, 0, 0, 0x8020, 0x8000, 0x0001, 0x3800, 0x1800, 0x0800, 0, 0, 0x001C]


@pytest.fixture(params=["auto", "scipy", "petsc"])
def backend(request):
    if request.param == "petsc":
        require_module("petsc4py")
    return request.param


def test_the_reference_is_right_at_any_contrast():
    for seed in range(18):
        labels, values, spacing, boundary = hard_image(seed, 100, 2.0)
        field = np.array(values)[labels]
        assert exact_k(field, boundary, spacing) == pytest.approx(
            reference_k(field, boundary, spacing), rel=1e-10, abs=1e-13, nan_ok=True
        )
    layers = np.array([1, 1e-9, 1, 1, 1e-4, 1, 1e-9])
    series = float(len(layers) / sum(1 / Fraction(each) for each in layers))
    for boundary in ("sealed", "periodic"):
        k = exact_k(np.broadcast_to(layers[:, None, None], (7, 4, 3)), boundary, (1000.0, 1.0, 30.0))
        assert np.diag(k) == pytest.approx([series, layers.mean(), layers.mean()], rel=1e-14, abs=0)


def test_conducting_particles_in_a_poor_matrix(backend):
    """The error within the particles falls so fast that an estimate from it stops after four iterations, 0.2 % off."""
    labels = (np.array(PARTICLES)[:, None] >> np.arange(15, -1, -1) & 1).astype(np.uint8)
    flow = Darcy("sealed", SolverChoice(backend, 1e-4), (1e-9, 1.0)).solve(VoxelImage(labels), [0])
    exact = exact_k(np.where(labels, 1, 1e-9), "sealed")[0, 0]
    assert exact == pytest.approx(1.351783e-9, rel=1e-6, abs=0)
    assert abs(flow.k[0, 0] / exact - 1) - 1e-12 <= flow.error[0] <= 1e-4


@pytest.mark.parametrize(
    ("contrast", "aspect", "tolerance", "images"),
    [
        (1e9, 1, 1e-4, 2000),
        (1e9, 1000, 1e-4, 500),
        (1e9, 1000, 1e-9, 200),
        (1e6, 5, 1e-2, 200),
        (1e3, 1, 1e-4, 200),
        (30, 1, 1e-12, 200),
        (np.inf, 1, 1e-11, 200),
        (np.inf, 1000, 1e-6, 200),
    ],
)
def test_every_entry_of_every_random_image(backend, contrast, aspect, tolerance, images):
    solver = SolverChoice(backend, tolerance)
    for seed in range(images if backend == "auto" else images // 20):
        labels, values, spacing, boundary = hard_image(seed, contrast, aspect)
        flow = Darcy(boundary, solver, values).solve(VoxelImage(labels, spacing))
        exact = exact_k(np.array(values)[labels], boundary, spacing)
        blocked = np.diag(exact) < 1e-24
        assert np.array_equal(np.diag(flow.k) == 0, blocked), seed
        scale = np.sqrt(np.where(blocked, 1, np.diag(exact)))
        errors = np.abs(flow.k - exact) / np.outer(scale, scale)
        assert np.nanmax(errors) <= tolerance, seed
        assert (flow.error <= tolerance).all(), seed
        if contrast * aspect**2 >= 1e9 and np.isfinite(contrast):
            assert (np.diag(errors) <= 1.000001 * flow.error + 1e-12).all(), seed


@pytest.mark.parametrize("boundary", ["sealed", "periodic"])
def test_threads_change_no_bit_at_high_contrast(boundary):
    image = VoxelImage.binary(np.kron(np.random.default_rng(0).random((90, 90)) < 0.3, np.ones((5, 5))))
    one, two = (Darcy(boundary, SolverChoice("auto", 1e-4, each), (1e-9, 1.0)).solve(image, [0]) for each in (1, 2))
    assert (one.k[0, 0], one.error[0], one.iterations) == (two.k[0, 0], two.error[0], two.iterations)
