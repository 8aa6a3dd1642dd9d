"""One suite for all back ends, against a direct solve of a matrix assembled here, bar by bar."""

from functools import cache

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import splu
from support import require_module

from scalebridge.geometry.packing import equal_radii, pack_spheres
from scalebridge.solvers.errors import NotConvergedError, ProblemError
from scalebridge.solvers.lattice.certificate import residual_weights
from scalebridge.solvers.lattice.mesh import build_lattice
from scalebridge.solvers.lattice.phases import SphereCutter, in_series
from scalebridge.solvers.lattice.truss import LoadedTrusses, Truss
from scalebridge.solvers.linear.choice import SolverChoice
from scalebridge.solvers.linear.library import normal_matrix

STRAINS = 0.003 * np.array([-np.eye(3), np.diag([0.5, -1, 0.5]), [[0, 1, 0], [1, 0, 0.5], [0, 0.5, 0.2]]])
lattice_of = cache(lambda bars: build_lattice(100, bars))


def truss(name, lattice, tolerance=1e-6, petsc_options=None):
    return Truss(lattice, SolverChoice(name, tolerance, petsc_options=petsc_options or {}))


def moduli(lattice, contrast, seed, count=10):
    radii = equal_radii(count, 0.25, 100)
    shares = SphereCutter(lattice).inside(pack_spheres(radii, 100, np.random.default_rng(seed)))
    return in_series(shares, 1e4, 1e4 * contrast)


@cache
def direct(bars, contrast, seed):
    lattice = lattice_of(bars)
    span = np.diff(lattice.nodes[lattice.bars], axis=1)[:, 0]
    length = np.linalg.norm(span, axis=1)
    signed = np.hstack([-span, span]) / length[:, None]
    blocks = (
        (moduli(lattice, contrast, seed) * lattice.areas / length)[:, None, None] * signed[:, :, None] * signed[:, None]
    )
    unknowns = (3 * lattice.bars[:, :, None] + np.arange(3)).reshape(-1, 6)
    matrix = sparse.csc_array((blocks.ravel(), (np.repeat(unknowns, 6, 1).ravel(), np.tile(unknowns, 6).ravel())))
    free = 3 * lattice.free
    u = (lattice.nodes @ STRAINS).reshape(len(STRAINS), -1).T.copy()
    factors = splu(matrix[:free, :free], "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    u[:free] = factors.solve(-matrix[:free, free:] @ u[free:])
    return u.T @ matrix @ u / 2


@pytest.fixture(params=["auto", "scipy", "petsc"])
def name(request):
    if request.param == "petsc":
        require_module("petsc4py")
    return request.param


@pytest.mark.parametrize(
    ("bars", "contrast"), [(8000, 1), (8000, 7), (8000, 1e-5), (8000, 1e5), (58_749, 1000), (58_749, 0.001)]
)
def test_energies_agree_with_a_direct_solve(name, bars, contrast):
    result = truss(name, lattice_of(bars)).equilibrium([moduli(lattice_of(bars), contrast, 0)], STRAINS, cross=True)
    exact = direct(bars, contrast, 0)
    assert result.energy[0] == pytest.approx(np.diag(exact), rel=1e-6)
    assert np.abs(result.cross_energy[0] - exact).max() < 1e-6 * exact.max()


@pytest.mark.parametrize("tolerance", [1e-2, 1e-4, 1e-11])
def test_the_tolerance_is_a_bound(name, tolerance):
    lattice = lattice_of(8000)
    energy = truss(name, lattice, tolerance).equilibrium([moduli(lattice, 7, 0)], STRAINS).energy[0]
    excess = energy / np.diag(direct(8000, 7, 0)) - 1
    assert (excess > -1e-12).all()
    assert (excess < tolerance).all()


@pytest.mark.parametrize(("bars", "contrast"), [(500, 1), (2000, 0.01), (2000, 1000), (8000, 1.5), (8000, 7)])
def test_our_own_bound_holds_and_is_not_far_off(bars, contrast):
    lattice = lattice_of(bars)
    ours, bar_moduli = truss("auto", lattice, 1e-4), moduli(lattice, contrast, 0)
    solution = ours.solver.solve(LoadedTrusses(ours, [bar_moduli], STRAINS))
    excess = (solution.energy[0] / np.diag(direct(bars, contrast, 0)) - 1)[1:]
    assert (excess <= solution.error[0, 1:]).all()
    assert (excess > solution.error[0, 1:] / 15 / max(contrast, 1 / contrast)).all()


def test_a_realisation_does_not_depend_on_its_batch(name):
    lattice = lattice_of(2000)
    batch = [moduli(lattice, [7, 1000, 1, 0.01][seed % 4], seed) for seed in range(19)]
    backend = truss(name, lattice)
    together = backend.equilibrium(batch, STRAINS).energy
    assert np.array_equal(together[::-1], backend.equilibrium(batch[::-1], STRAINS).energy)
    assert np.array_equal(together[4:5], truss(name, lattice).equilibrium(batch[4:5], STRAINS).energy)


@pytest.mark.parametrize("scale", [1e-12, 1e10])
def test_units_do_not_matter(name, scale):
    lattice = lattice_of(2000)
    energy = truss(name, lattice).equilibrium([scale * moduli(lattice, 7, 0)], 1e-6 * STRAINS).energy[0]
    assert energy / scale / 1e-12 == pytest.approx(np.diag(direct(2000, 7, 0)), rel=1e-6)


def test_an_unreachable_tolerance_is_an_error(name):
    lattice = lattice_of(2000)
    with pytest.raises(NotConvergedError):
        truss(name, lattice, 1e-60).equilibrium([moduli(lattice, 7, 0)], STRAINS)


@pytest.mark.parametrize("bars", [500, 2000, 4000])
def test_the_certificate_rests_on_the_lowest_eigenvalue(bars):
    lattice = lattice_of(bars)
    root = np.sqrt(2 * residual_weights(lattice))
    lowest = np.linalg.eigvalsh(
        root[:, None] * normal_matrix(lattice.compatibility, lattice.unit_stiffness).toarray() * root
    )[0]
    assert 1 <= lowest < 1.6


@pytest.mark.parametrize(
    "options",
    [
        {"pc_type": "gamg"},
        {"-pc_type": "pbjacobi", "mat_type": "baij"},
        {"ksp_type": "preonly", "pc_type": "cholesky"},
        {"ksp_rtol": 1e-2, "pc_type": "icc"},
    ],
)
def test_petsc_options_pass_through(options):
    require_module("petsc4py")
    lattice = lattice_of(2000)
    backend = truss("petsc", lattice, petsc_options=options)
    assert backend.equilibrium([moduli(lattice, 7, 0)], STRAINS).energy[0] == pytest.approx(np.diag(direct(2000, 7, 0)))
    assert backend.solver._prepared[1].krylov.ksp.getPC().getType() in options.values()


def test_checking_options_leaves_none_for_petsc_to_warn_of():
    require_module("petsc4py")
    from petsc4py import PETSc

    before = PETSc.Options().getAll()
    SolverChoice("petsc", petsc_options={"pc_type": "gamg", "-mg_levels_ksp_max_it": 2, "mat_type": "baij"})
    added = PETSc.Options().getAll().keys() - before.keys()
    assert [name for name in added if not PETSc.Options().used(name)] == []


def test_petsc_reports_bad_options_and_divergence():
    require_module("petsc4py")
    lattice = lattice_of(2000)
    with pytest.raises(ProblemError, match="nonsense"):
        truss("petsc", lattice, petsc_options={"pc_type": "nonsense"})
    with pytest.raises(NotConvergedError, match="DIVERGED"):
        truss("petsc", lattice, petsc_options={"ksp_max_it": 1}).equilibrium([moduli(lattice, 7, 0)], STRAINS)
