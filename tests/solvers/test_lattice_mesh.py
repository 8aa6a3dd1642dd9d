import numpy as np
import pytest
from scipy.spatial import Delaunay, KDTree
from scipy.spatial.distance import pdist

from scalebridge.geometry.errors import GeometryError
from scalebridge.geometry.packing import Packing, equal_radii, pack_spheres
from scalebridge.solvers.lattice.mesh import build_lattice
from scalebridge.solvers.lattice.phases import SphereCutter, in_series
from scalebridge.solvers.lattice.truss import Truss
from scalebridge.solvers.lattice.voronoi import facets
from scalebridge.solvers.linear.choice import SolverChoice
from scalebridge.solvers.materials.brick import Brick
from scalebridge.solvers.materials.elasticity import DEVIATORIC, isotropic_stiffness, mandel_basis


@pytest.mark.parametrize("seed", [0, 1])
def test_the_papers_lattice_has_its_bars_its_bulk_modulus_and_one_shear_modulus(seed):
    lattice = build_lattice(100, 58_749, seed)
    assert len(lattice.bars) == pytest.approx(58_749, rel=0.01)
    cross = (
        Truss(lattice, SolverChoice()).equilibrium([np.ones(len(lattice.bars))], mandel_basis(), True).cross_energy[0]
    )
    stiffness = 2 * cross / 100**3
    assert stiffness[:3, :3].sum() / 9 == pytest.approx(1 / 3, rel=1e-6)
    shear = np.linalg.eigvalsh(DEVIATORIC @ stiffness @ DEVIATORIC)[1:] / 2
    assert 0.13 < shear.min() < shear.max() < 0.2
    assert shear.max() / shear.min() < 1.05


@pytest.mark.parametrize(("bars", "seed"), [(500, 0), (500, 1), (1500, 2), (4000, 3), (9000, 4)])
def test_voronoi_cells_fill_the_cube_and_are_closed(bars, seed):
    lattice = build_lattice(7.0, bars, seed)
    assert lattice.areas @ lattice.lengths == pytest.approx(3 * 7.0**3, rel=1e-9)
    assert np.abs(lattice.compatibility.T @ lattice.areas).max() < 1e-7
    assert len(lattice.bars) == pytest.approx(bars, rel=0.1)


@pytest.mark.parametrize("power", [1, 3])
def test_facets_join_the_pairs_that_qhull_does_however_unevenly_the_points_lie(power):
    corners = np.indices((2, 2, 2)).reshape(3, -1).T
    points = np.concatenate([np.random.default_rng(power).random((600, 3)) ** power, corners])
    edges, areas = facets(points)
    starts, neighbours = Delaunay(points).vertex_neighbor_vertices
    delaunay = {(node, other) for node in range(len(points)) for other in neighbours[starts[node] : starts[node + 1]]}
    assert set(map(tuple, edges)) < delaunay
    # A midpoint that is nearest to its own two ends lies on their facet, and within the cube.
    pairs = np.array([pair for pair in delaunay if pair[0] < pair[1]])
    nearest = np.sort(KDTree(points).query(points[pairs].mean(axis=1), 2)[1], axis=1)
    assert set(map(tuple, pairs[(nearest == pairs).all(axis=1)])) <= set(map(tuple, edges))
    # Any closed cell's facets sum to nothing, except for those in the walls.
    normals = np.diff(points[edges], axis=1)[:, 0]
    normals *= (areas / np.linalg.norm(normals, axis=1))[:, None]
    gaps = np.array([np.bincount(edges.T.ravel(), np.r_[each, -each]) for each in normals.T]).T
    assert np.abs(gaps[(np.abs(points - 0.5) < 0.25).all(axis=1)]).max() < 1e-9


def test_facet_areas_give_the_cell_volumes_that_random_points_find():
    lattice = build_lattice(1.0, 600)
    volumes = np.bincount(lattice.bars.ravel(), np.repeat(lattice.areas * lattice.lengths / 6, 2))
    nearest = KDTree(lattice.nodes).query(np.random.default_rng(0).random((1_000_000, 3)))[1]
    assert np.abs(np.bincount(nearest) / 1e6 - volumes).max() < 5 * np.sqrt(volumes.max() / 1e6)


@pytest.mark.parametrize("count", [1, 5, 10, 25, 50, 700])
def test_packings_keep_every_sphere_apart_and_inside(count):
    radii = equal_radii(count, 0.25, 100)
    assert 4 / 3 * np.pi * (radii**3).sum() == pytest.approx(0.25e6)
    for seed in range(10):
        centres = pack_spheres(radii, 100, np.random.default_rng(seed)).centres
        assert centres.shape == (count, 3)
        assert np.abs(centres - 50).max() <= 50 - radii[0]
        assert (pdist(centres) >= 2 * radii[0]).all()


@pytest.mark.parametrize(("count", "fraction"), [(1, 0.6), (2, 0.4), (50, 0.5), (5000, 0.6)])
def test_an_impossible_packing_is_refused(count, fraction):
    with pytest.raises(GeometryError, match="volume fraction"):
        pack_spheres(equal_radii(count, fraction, 100), 100, np.random.default_rng(0))


@pytest.mark.parametrize("count", [1, 10, 300])
def test_cut_shares_match_points_along_the_bars(count):
    lattice, radii = build_lattice(100, 2000), equal_radii(count, 0.2, 100)
    centres = pack_spheres(radii, 100, np.random.default_rng(1)).centres
    along = (np.arange(400) + 0.5) / 400
    points = lattice.nodes[lattice.bars[:, 0], None] + along[:, None] * lattice.spans[:, None]
    sampled = (KDTree(centres).query(points)[0] < radii[0]).mean(axis=1)
    assert np.abs(SphereCutter(lattice).inside(Packing(centres, radii)) - sampled).max() < 0.01


def test_a_cut_bar_is_two_springs_in_series():
    assert in_series(np.array([0, 0.5, 1]), 1.0, 3.0) == pytest.approx([1, 1.5, 3])


def test_the_brick_gives_the_closed_form_energies():
    brick, stiffness, p = Brick(100), isotropic_stiffness(np.array([4000.0, 2500.0])), 0.003
    strains = p * np.array([-np.eye(3), np.diag([0.5, -1, 0.5])])
    assert brick.energy(stiffness, strains) == pytest.approx([4.5 * 4000 * p**2 * 1e6, 1.5 * 2500 * p**2 * 1e6])
