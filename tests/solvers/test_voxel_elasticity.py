import tracemalloc

import numpy as np
import pytest
import tifffile
from images import grains
from scipy import ndimage
from solids import direct_stiffness, hooke, mirrored
from support import reference_data

from scalebridge.geometry.image import VoxelImage
from scalebridge.solvers.errors import NotConvergedError
from scalebridge.solvers.materials.isotropic import Isotropic
from scalebridge.solvers.voxel.elasticity import equilibrium, multigrid
from scalebridge.solvers.voxel.elasticity.solid import Solid, least_bytes

BOUNDARIES = ["mixed", "periodic", "displacement"]
VOID_AND_SOLID = [(0, 0.3), (10, 0.3)]


def solve(labels, phases, boundary="periodic", edges=None, tolerance=1e-4, threads=1, **options):
    law = Solid([Isotropic.of(*phase) for phase in phases], boundary, tolerance, threads)
    return law.solve(VoxelImage(np.asarray(labels, np.uint8), edges), **options)


def reference(labels, phases, boundary, edges=(1, 1, 1)):
    if boundary == "mixed":
        return direct_stiffness(mirrored(labels), phases, "periodic", edges)
    return direct_stiffness(labels, phases, boundary, edges)


def random_case(seed):
    """Small and ugly: noise or blobs, voids, contrasts up to the largest, negative ν, uneven voxels, 2-D or thin."""
    rng, boundary = np.random.default_rng(seed), BOUNDARIES[seed % 3]
    is_flat, is_mirrored = seed % 4 == 0 and boundary != "displacement", boundary == "mixed"
    shape = (*rng.integers(2, 11 if is_mirrored else 22, 2), 1) if is_flat else rng.integers(1, 8 - 4 * is_mirrored, 3)
    field = ndimage.gaussian_filter(rng.normal(size=shape), rng.choice([0, 0.7, 1.5]), mode="wrap")
    labels = np.digitize(field, np.quantile(field, np.sort(rng.uniform(0.05, 0.95, 2))))
    contrast = 10 ** rng.choice([0.5, 2, 4, 5])
    moduli = rng.permutation([1, contrast, 0 if rng.random() < 0.6 else contrast ** rng.random()])
    edges = (1, 1, 1) if rng.random() < 0.7 else tuple(rng.uniform(1, 4, 3))
    return labels, [(modulus, rng.uniform(-0.3, 0.45)) for modulus in moduli], boundary, edges, is_flat


@pytest.mark.parametrize("first", range(0, 400, 100))
def test_random_images_against_a_direct_solve(first):
    for seed in range(first, first + 100):
        labels, phases, boundary, edges, is_flat = random_case(seed)
        exact = reference(labels, phases, boundary, edges)
        found = solve(labels[..., 0] if is_flat else labels, phases, boundary, edges[: 3 - is_flat]).stiffness
        assert np.abs(found - exact).max() <= 1e-4 * exact.max() + 1e-9, seed


@pytest.mark.parametrize("boundary", BOUNDARIES)
def test_loads_in_turn_and_more_threads(boundary):
    labels = np.digitize(grains((33, 20, 18), 1.5), [-0.5, 0.6])
    phases = [(0, 0.3), (3, 0.1), (40, 0.4)]
    exact, together = (solve(labels, phases, boundary, tolerance=each).stiffness for each in (1e-6, 1e-4))
    assert np.array_equal(solve(labels, phases, boundary, threads=2).stiffness, together)
    for found in (together, solve(labels, phases, boundary, memory=0).stiffness):
        assert 0 < np.abs(found - exact).max() <= 1e-4 * exact.max()


@pytest.mark.parametrize("boundary", ["periodic", "displacement"])
def test_fields_against_a_direct_solve(boundary):
    labels, phases, edges = grains((5, 6, 7), 1) > 0, [(1, 0.3), (20, 0.1)], (1, 2, 1.5)
    stiffness, strain = direct_stiffness(labels.astype(int), phases, boundary, edges, with_strain=True)
    fields = solve(labels, phases, boundary, edges, 1e-6, fields=True).fields
    assert fields.strain == pytest.approx(strain, abs=2e-3)
    means = np.array([fields.stress(load).mean(axis=(0, 1, 2)) for load in range(6)])
    assert means == pytest.approx(stiffness, abs=1e-3 * stiffness.max())


@pytest.mark.parametrize("boundary", BOUNDARIES)
@pytest.mark.parametrize("shape", [(5, 4, 3), (6, 5)])
def test_one_phase_is_itself(boundary, shape):
    result = solve(np.ones(shape), [(0, 0), (25, 0.2)], boundary)
    assert result.stiffness == pytest.approx(hooke(25, 0.2), abs=1e-5)
    assert (result.E, result.nu) == pytest.approx((25, 0.2))
    assert result.directional["E"] == pytest.approx([25] * 3)
    assert result.directional["nu"][0, 1] == pytest.approx(0.2)


@pytest.mark.parametrize("boundary", ["mixed", "periodic"])
def test_layers(boundary):
    layers = np.broadcast_to(np.arange(12)[:, None, None] // 6, (12, 5, 7))
    diagonal = solve(layers, [(10, 0.3), (100, 0.3)], boundary).stiffness.diagonal()
    assert diagonal == pytest.approx([24.475524, 64.935065, 64.935065, 21.153846, 6.993007, 6.993007], rel=1e-5)


def test_phases_of_equal_shear_modulus_converge_to_hills_result():
    bulks, coarse = np.array([1.0, 20.0]), grains((8, 8, 8), 1) > 0
    phases = [(phase.E, phase.nu) for phase in (Isotropic(bulk, 2.0) for bulk in bulks)]
    hill = 1 / np.mean(1 / (bulks[coarse.astype(int)] + 8 / 3)) - 8 / 3
    errors = [solve(np.kron(coarse, np.ones((split,) * 3)), phases).K / hill - 1 for split in (1, 2, 4)]
    assert 0 < 2.3 * errors[2] < errors[1] < errors[0] / 2.3
    assert errors[2] < 0.02


def test_the_electrode_against_fans():
    crop = tifffile.imread(reference_data("electrode.tiff"))[78:178, 78:178, 78:178] // 85
    result = solve(crop, [(0, 0.3), (10, 0.3), (100, 0.3)])
    assert result.stiffness[0, :2] == pytest.approx([4.69105, 1.27684], abs=1e-4 * result.stiffness.max())
    assert result.iterations < 45


@pytest.mark.parametrize("boundary", ["mixed", "periodic"])
def test_what_does_not_connect_has_no_stiffness(boundary):
    columns = np.zeros((12, 12, 12))
    columns[:, 2:5, 3:7] = columns[4:7, 8:10, 8:11] = 1
    result = solve(columns, VOID_AND_SOLID, boundary)
    assert result.stiffness[0, 0] == pytest.approx(10 * 12 / 144, rel=1e-4)
    assert np.count_nonzero(result.stiffness) == 1
    assert result.directional["E"] == pytest.approx([10 * 12 / 144, 0, 0], rel=1e-4)
    columns[6, :7] = 0
    assert not solve(columns, VOID_AND_SOLID, boundary).stiffness.any()


def test_hinged_blocks_give_way():
    """Squares that touch at their corners, in a chain that can straighten."""
    chain = np.kron([[1, 0], [0, 1], [0, 0]], np.ones((6, 6)))
    chain[:6, :6] = np.tri(6)[::-1]
    for boundary in ("mixed", "periodic"):
        exact = reference(chain[..., None].astype(int), VOID_AND_SOLID, boundary)
        assert solve(chain, VOID_AND_SOLID, boundary).stiffness == pytest.approx(exact, abs=1e-4 * exact.max())


def test_a_slanted_strut_resists_only_along_itself():
    strut = (np.subtract.outer(np.arange(16), np.arange(16)) % 16 < 4)[..., None] * (np.arange(8) < 3)
    result = solve(strut, VOID_AND_SOLID)
    assert result.stiffness == pytest.approx(reference(strut.astype(int), VOID_AND_SOLID, "periodic"), abs=1e-5)
    assert result.stiffness[0, 0] > 0.1
    assert not result.directional["E"].any()


def test_the_bounds_of_a_concrete_hold_a_random_one():
    field = grains((32, 32, 32), 2)
    result = solve(field > np.quantile(field, 0.6), [(25, 0.2), (60, 0.25)])
    assert result.bounds["hashin_shtrikman"]["E"] == pytest.approx((34.87, 36.24), abs=0.01)
    for name in "KGE":
        (reuss, voigt), (lower, upper) = (bounds[name] for bounds in result.bounds.values())
        assert reuss < lower < getattr(result, name) < upper < voigt


def test_an_unconverged_solve_is_an_error(monkeypatch):
    monkeypatch.setattr(equilibrium, "_MOST_STEPS", 4)
    with pytest.raises(NotConvergedError):
        solve(grains((16, 16, 16), 1) > 0, VOID_AND_SOLID)


def test_every_level_is_shared_among_threads_without_changing_a_bit(monkeypatch):
    monkeypatch.setattr(multigrid, "_SMALLEST_SHARED", 0)
    labels = grains((75, 10, 9), 1.5) > -0.3
    alone, shared = (solve(labels, VOID_AND_SOLID, threads=threads).stiffness for threads in (1, 3))
    assert np.array_equal(alone, shared)


def test_the_coarse_levels_keep_the_steps_from_growing_with_the_image():
    small, large = (
        solve(grains((edge,) * 3, edge / 12) > -0.5, VOID_AND_SOLID, "mixed").iterations for edge in (21, 63)
    )
    assert large <= min(1.3 * small, 25)


@pytest.mark.parametrize(
    ("shape", "solid", "edges"),
    [
        ((48,) * 3, 0.15, None),
        ((48,) * 3, 0.4, None),
        ((48,) * 3, 1, None),
        ((48,) * 3, 0.9, (4, 4, 1)),
        ((300, 300), 0.8, None),
    ],
)
def test_the_memory_estimate_covers_the_peak(shape, solid, edges):
    labels = np.random.default_rng(0).random(shape) < solid
    options = {"edges": edges, "tolerance": 0.1, "memory": 0}
    solve(labels[:8, :8], VOID_AND_SOLID, **options)
    tracemalloc.start()
    solve(labels, VOID_AND_SOLID, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= least_bytes(shape, edges or (1,), labels, False) <= 1.6 * peak


@pytest.mark.parametrize("boundary", ["mixed", "periodic"])
def test_rigid_discs_in_a_rubber(boundary):
    labels, phases = grains((40, 40), 3) > 0.7, [(1, 0.49), (70_000, 0.2)]
    exact = reference(labels[..., None].astype(int), phases, boundary)
    assert solve(labels, phases, boundary).stiffness.diagonal() == pytest.approx(exact.diagonal(), rel=1e-3)


def test_a_diagonal_lattice_bends_under_a_stress_along_an_axis():
    i, j = np.indices((160, 160))
    lattice = (((i + j) % 160 < 2) | ((i - j) % 160 < 2)).astype(np.uint8)
    found = Solid([Isotropic.of(*each) for each in VOID_AND_SOLID], "periodic").solve_for_moduli(VoxelImage(lattice))
    exact = reference(lattice[..., None], VOID_AND_SOLID, "periodic")
    assert found.directional["E"] == pytest.approx(1 / np.linalg.inv(exact).diagonal()[:3], rel=0.01)
