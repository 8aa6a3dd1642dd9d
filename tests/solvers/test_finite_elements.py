import numpy as np
import pytest

from scalebridge.geometry.image import VoxelImage
from scalebridge.geometry.shapes import Obstacles
from scalebridge.solvers.porous.fem.cell import Cell
from scalebridge.solvers.porous.fem.macro import MacroProblem
from scalebridge.solvers.voxel.diffusion.flow import Darcy


@pytest.mark.parametrize("centre", [(0.5, 0.5), (0.03, 0.91)])
@pytest.mark.parametrize(("fraction", "k"), [(0.1, 0.818177), (0.3, 0.537580), (0.5, 0.324657)])
def test_the_square_array_of_discs(fraction, k, centre):
    cell = Cell(Obstacles(np.array([centre]), np.sqrt([fraction / np.pi])), divisions=40)
    assert cell.porosity == pytest.approx(1 - fraction, abs=1e-4)
    assert cell.permeability() == pytest.approx(k * np.eye(2), abs=2e-4 * k)


@pytest.mark.parametrize(("seed", "wrapped"), [(0, True), (1, True), (2, False)])
def test_conditions_are_ordered_and_pixels_agree(seed, wrapped):
    obstacles = Obstacles.random(np.random.default_rng(seed), 9, (0.06, 0.14), (1, 1), wrapped)
    cell = Cell(obstacles)
    neumann, periodic, dirichlet = (cell.permeability(each) for each in ("neumann", "periodic", "dirichlet"))
    assert np.linalg.eigvalsh(periodic - neumann).min() > 0
    assert np.linalg.eigvalsh(dirichlet - periodic).min() > 0
    assert np.linalg.eigvalsh(dirichlet).max() < cell.porosity
    pixels = Darcy("periodic").solve(VoxelImage.binary(obstacles.pores((1024, 1024)))).k
    assert periodic == pytest.approx(pixels, abs=0.006)


def test_a_cell_without_contrast_is_uniform_under_every_condition():
    cell = Cell(Obstacles.random(np.random.default_rng(0), 4, (0.1, 0.2), (1, 1)), 16, inclusion=1.0)
    for condition in ("neumann", "periodic", "dirichlet"):
        assert cell.permeability(condition) == pytest.approx(np.eye(2), abs=1e-9)


def test_the_macro_scale_converges_at_second_order_to_a_graded_strip():
    errors = []
    for elements in (8, 16):
        macro = MacroProblem((elements, 2), (2.0, 0.5))
        flow = macro.solve((1 + macro.points[:, 0])[:, None, None] * np.diag([1.0, 5.0]))
        errors.append(flow.effective_k - 2 / np.log(3))
    assert flow.pressure == pytest.approx(1 - np.log1p(flow.nodes[:, 0]) / np.log(3), abs=1e-3)
    assert errors[0] / errors[1] == pytest.approx(4, rel=0.05)


def test_the_macro_scale_gives_a_tilted_tensor_its_closed_form_in_a_long_strip():
    macro, k = MacroProblem((200, 4), (100.0, 1.0)), np.array([[1.0, 0.6], [0.6, 0.8]])
    # Far from the ends nothing flows across, so that k is 1/(k⁻¹)ₓₓ.
    assert macro.solve(np.tile(k, (len(macro.points), 1, 1))).effective_k == pytest.approx(1 - 0.6**2 / 0.8, rel=0.005)
