"""The tuned lattice solver against PETSc: one core, from sphere centres to both energies, to 1e-6.

PETSc gets every advantage: a precomputed assembly map, no error bound to pay for, and for each load case the
loosest tolerance that, with hindsight, keeps all energies of this sample within 1e-6.
"""

from harness import in_turns, machine, pin, table

pin(1)

from functools import partial  # noqa: E402

import numpy as np  # noqa: E402

from scalebridge.geometry.packing import equal_radii, pack_spheres  # noqa: E402
from scalebridge.solvers.lattice.mesh import build_lattice  # noqa: E402
from scalebridge.solvers.lattice.phases import SphereCutter  # noqa: E402
from scalebridge.solvers.lattice.truss import LoadedTrusses, Truss  # noqa: E402
from scalebridge.solvers.linear.choice import SolverChoice  # noqa: E402

ACCURACY = 1e-6
STRAINS = 0.003 * np.array([-np.eye(3), np.diag([0.5, -1, 0.5])])
PETSC = {
    "ICC, symmetric 3×3 blocks": {"pc_type": "icc", "mat_type": "sbaij"},
    "ICC(1), symmetric 3×3 blocks": {"pc_type": "icc", "mat_type": "sbaij", "pc_factor_levels": 1},
    "ICC": {"pc_type": "icc", "mat_type": "aij"},
    "SSOR (Eisenstat)": {"pc_type": "eisenstat", "mat_type": "aij"},
    "point-block Jacobi": {"pc_type": "pbjacobi", "mat_type": "baij"},
    "GAMG, rigid-body modes": {"pc_type": "gamg", "pc_gamg_reuse_interpolation": True},
}

lattice = build_lattice(100, 58_749)
cutter = SphereCutter(lattice)
affine = lattice.affine_elongations(STRAINS)
radii = [equal_radii(count, 0.25, 100) for count in (5, 10, 25, 50)]
specimens = [pack_spheres(each, 100, np.random.default_rng(seed)) for each in radii for seed in range(16)]


def moduli(specimen):
    return cutter.moduli(specimen, 10_000, 70_000)


def through(backend, sample):
    batches = [sample[first : first + 16] for first in range(0, len(sample), 16)]
    return np.concatenate([backend.equilibrium([moduli(each) for each in batch], STRAINS).energy for batch in batches])


def unchecked(backend, sample, reductions):
    energies = np.empty((len(sample), 2))
    for row, specimen in enumerate(sample):
        stiffness = moduli(specimen) * lattice.unit_stiffness
        backend.assemble(stiffness)
        for load, reduction in enumerate(reductions):
            force = stiffness * affine[load]
            right_side = -(lattice.compatibility.T @ force)
            energies[row, load] = (force @ affine[load] - right_side @ backend.apply(right_side, reduction)) / 2
    return energies


def loosest_reductions(backend, sample, exact):
    reductions = np.full(2, 3e-3)
    while (too_loose := np.abs(unchecked(backend, sample, reductions) / exact - 1).max(axis=0) > ACCURACY).any():
        reductions[too_loose] /= 1.25
    return reductions


def main():
    print(f"{machine()}; {len(lattice.bars)} bars, {3 * lattice.free} unknowns")
    few = specimens[::8]
    exact = through(Truss(lattice, SolverChoice("scipy", 1e-11)), few)
    auto = Truss(lattice, SolverChoice())
    error, fastest, rows = np.abs(through(auto, specimens)[::8] / exact - 1).max(), np.inf, []
    for name, options in PETSC.items():
        truss = Truss(lattice, SolverChoice("petsc", petsc_options=options))
        backend = truss.solver.inverse(LoadedTrusses(truss, [], STRAINS).assembled())
        # The fastest set-up makes the headline.
        turns = 8 if rows else 40
        theirs = partial(unchecked, backend, few, loosest_reductions(backend, few, exact))
        seconds, ours = np.divide(
            in_turns(theirs, partial(through, auto, specimens), turns=turns), [len(few), len(specimens)]
        )
        rows.append([f"PETSc CG, {name}", 1e3 * seconds, np.abs(theirs() / exact - 1).max(), seconds / ours])
        fastest = min(fastest, ours)
    rows.insert(0, ["auto", 1e3 * fastest, error, 1.0])
    table(["Solver", "ms a realisation", "Largest energy error", "Time over auto's"], rows)


if __name__ == "__main__":
    main()
