import numpy as np
import pytest
from scipy.optimize import minimize
from support import require_module

from scalebridge.solvers.lattice.mesh import build_lattice
from scalebridge.solvers.lattice.plasticity import Bars, follow_path
from scalebridge.solvers.lattice.truss import Truss
from scalebridge.solvers.linear.choice import SolverChoice
from scalebridge.solvers.materials.brick import Brick
from scalebridge.solvers.materials.j2 import j2_history

SHEAR = np.diag([0.5, -1, 0.5])
LATTICE = build_lattice(10, 1200)


def bars(shares, young=1e4, yield_stress=10, hardening=1e3):
    modulus = 1 / (shares / (7 * young) + (1 - shares) / young)
    compliance = (1 - shares) / (hardening * LATTICE.unit_stiffness)
    return Bars(modulus * LATTICE.unit_stiffness, yield_stress * LATTICE.areas, compliance)


def mixed(count):
    return np.random.default_rng(0).uniform(-2, 1.6, (count, len(LATTICE.bars))).clip(0, 1)


def test_a_uniform_lattice_under_pressure_is_one_bar():
    strains = np.multiply.outer([5e-4, 0.004, 0.003], np.eye(3))
    history = follow_path(Truss(LATTICE, SolverChoice("auto")), bars(np.zeros((1, len(LATTICE.bars)))), strains, 2)
    slip = np.array([0, 1, 1]) * (1e4 * 0.004 - 10) / (1e4 + 1e3)
    stress = 1e4 * (strains[:, 0, 0] - slip)
    assert history.stored[0] == pytest.approx(3 * 10**3 * (stress**2 / 2e4 + 1e3 * slip**2 / 2))
    assert history.dissipated[0] == pytest.approx(3 * 10**3 * 10 * slip)


@pytest.mark.parametrize("name", ["auto", "scipy", "petsc"])
def test_one_step_finds_the_minimum_that_a_general_optimiser_does(name):
    if name == "petsc":
        require_module("petsc4py")
    specimen, strain = bars(mixed(1)), 0.004 * SHEAR[None]
    stiffness, affine = specimen.stiffness[0], LATTICE.affine_elongations(strain)[0]
    lost = stiffness - stiffness / (1 + stiffness * specimen.plastic_compliance[0])

    def potential(displacements):
        elongation = affine + LATTICE.compatibility @ displacements
        beyond = np.sign(elongation) * np.maximum(np.abs(elongation) - specimen.yield_force / stiffness, 0)
        energy = (stiffness @ elongation**2 - lost @ beyond**2) / 2
        return energy, LATTICE.compatibility.T @ (stiffness * elongation - lost * beyond)

    least = minimize(potential, np.zeros(3 * LATTICE.free), jac=True, method="L-BFGS-B", tol=1e-15).fun
    history = follow_path(Truss(LATTICE, SolverChoice(name)), specimen, strain, 1)
    assert history.dissipated[0, 0] > 0.3 * least
    assert history.stored[0, 0] + history.dissipated[0, 0] == pytest.approx(least, rel=1e-8)


def test_energy_balances_at_each_step_and_batches_do_not_matter():
    backend, shares = Truss(LATTICE, SolverChoice("auto")), mixed(3)
    strains = np.multiply.outer([2e-4, 0.002, 0.006, 0.005, -0.003, 0], SHEAR)
    errors = []
    for substeps in (8, 32):
        history = follow_path(backend, bars(shares), strains, substeps)
        errors.append(np.abs(history.work / (history.stored + history.dissipated) - 1).max())
        assert (np.diff(history.dissipated) >= 0).all()
    assert errors[1] < min(errors[0] / 6, 1e-3)
    assert np.array_equal(follow_path(backend, bars(shares[2:]), strains, 32).stored, history.stored[2:])


def test_the_j2_brick_follows_the_closed_form_in_shear_and_stays_elastic_under_pressure():
    bulk, shear, yield_stress, hardening = 4000, 2500, 8, 600
    amounts = np.array([1e-4, 0.005, 0.0045])
    strains = np.multiply.outer(amounts, SHEAR) + 0.01 * np.eye(3)
    stored, dissipated = j2_history(Brick(10), np.array([[bulk, shear, yield_stress, hardening]]), strains, 3)
    # For this shear the equivalent strain is the amount itself.
    slip = np.array([0, 1, 1]) * (3 * shear * 0.005 - yield_stress) / (3 * shear + hardening)
    density = 4.5 * bulk * 0.01**2 + 1.5 * shear * (amounts - slip) ** 2 + hardening * slip**2 / 2
    assert stored[0] == pytest.approx(1000 * density)
    assert dissipated[0] == pytest.approx(1000 * yield_stress * slip)
