"""The multigrid on its own: against its plain version, and as a preconditioner for other physics."""

import numpy as np
import pytest
import skfem
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, gcrotmk
from skfem.models.elasticity import linear_elasticity

from scalebridge.solvers.linear.multigrid import plain
from scalebridge.solvers.linear.multigrid.aggregation import Level, Nodes, merge_within_blocks
from scalebridge.solvers.linear.multigrid.cycle import GridOperator, Multigrid
from scalebridge.solvers.linear.multigrid.hierarchy import build_hierarchy


def face_shapes(shape):
    return [np.add(shape, np.arange(len(shape)) == axis) for axis in range(len(shape))]


def laplacian(active, conductances, periodic=()):
    """What `GridOperator.of` describes, assembled on the active cells."""
    matrix = 0
    for axis, faces in enumerate(conductances):
        length = active.shape[axis]
        line = sparse.eye_array(length + 1, length) - sparse.eye_array(length + 1, length, k=-1)
        if axis in periodic:
            line = sparse.lil_array(line)
            line[0, -1], line[-1, -1] = line[0, -1] - 1, 0
        before, after = (
            sparse.eye_array(int(np.prod(each))) for each in (active.shape[:axis], active.shape[axis + 1 :])
        )
        rise = sparse.kron(sparse.kron(before, line), after, "csc")[:, active.ravel()]
        matrix = matrix + rise.T @ sparse.diags_array(faces.ravel()) @ rise
    return sparse.csr_array(matrix)


def preconditioner(active, conductances, periodic=(), **options):
    return Multigrid(GridOperator.of(active, conductances, periodic), **options).as_preconditioner()


def solved(matrix, right_side, precondition):
    """By a flexible Krylov method; also its iterations."""
    calls = []
    counted = LinearOperator(matrix.shape, lambda r: calls.append(1) or precondition(r), dtype=float)
    solution, failed = gcrotmk(matrix, right_side, M=counted, rtol=1e-8, m=200)
    assert not failed
    return solution, len(calls)


@pytest.mark.parametrize(
    ("shape", "periodic"), [((45, 38), ()), ((44, 38), (0, 1)), ((14, 17, 12), ()), ((14, 17, 12), (2,))]
)
def test_one_cycle_is_the_plain_one(shape, periodic, monkeypatch):
    monkeypatch.setattr("scalebridge.solvers.linear.multigrid.cycle.SMALLEST_CHUNK", 4)
    rng = np.random.default_rng(0)
    active = rng.random(shape) < 0.9
    # Walls conduct little, or smoothing would leave nothing to the coarse levels.
    conductances = []
    for axis, faces in enumerate(face_shapes(shape)):
        padded = np.pad(active, [(each == axis,) * 2 for each in range(len(shape))] * np.ones(1, int))
        inner = np.delete(padded, 0, axis) & np.delete(padded, -1, axis)
        conductances.append(rng.integers(1, 4, faces) * np.where(inner, 1, 2**-10))
    multigrid = Multigrid(GridOperator.of(active, conductances, periodic), double=True)
    cycle, cells = multigrid.cycle, np.flatnonzero(multigrid.cycle.stencil.active)
    assert len(cycle.hierarchy.twice) > 2
    assert cycle.hierarchy.twice[0]
    assert cycle.hierarchy.pairs[0] > 1 or len(shape) == 3
    r, matrix = rng.standard_normal(len(cells)), laplacian(active, conductances, periodic).toarray()
    expected = plain.cycle(matrix, cells % 2 == 1, cycle.aggregates.numbers[cells], cycle.hierarchy, r)
    assert multigrid.as_preconditioner() @ r == pytest.approx(expected, abs=1e-5 * np.abs(expected).max())


def test_iterations_hardly_grow_with_the_grid_and_threads_change_no_bit():
    counts = []
    for edge in (16, 64):
        active, conductances = np.ones((edge,) * 3, bool), [np.ones(each) for each in face_shapes((edge,) * 3)]
        matrix, one = laplacian(active, conductances), preconditioner(active, conductances)
        counts.append(solved(matrix, np.ones(edge**3), one.matvec)[1])
    assert counts[1] <= min(2 * counts[0], 20)
    r = np.random.default_rng(0).standard_normal(edge**3)
    assert np.array_equal(one @ r, preconditioner(active, conductances, threads=2) @ r)


@pytest.mark.parametrize(
    ("shape", "periodic"),
    [((60, 50), (0, 1)), ((30, 17, 22), ()), ((21, 20, 19), (0, 2)), ((3, 900), ()), ((2, 2), ())],
)
def test_any_number_of_threads_builds_the_same_galerkin_levels(shape, periodic, monkeypatch):
    rng = np.random.default_rng(1)
    active = rng.random(shape) < 0.75
    conductances = [10 ** rng.uniform(-4, 0, each) for each in face_shapes(shape)]
    # Ties to solid are weak, or most nodes would be held by them and leave no levels.
    for axis, faces in enumerate(conductances):
        padded = np.pad(active, [(int(each == axis),) * 2 for each in range(len(shape))], "wrap")
        faces[~(np.delete(padded, 0, axis) & np.delete(padded, -1, axis))] *= 1e-4
    operator = GridOperator.of(active, conductances, periodic)

    def built(threads):
        whole = build_hierarchy(operator.edges, operator.ground, operator.pieces.blocks, 4, threads)
        return whole, [*whole.graph, *whole[1:]]

    whole, arrays = built(1)
    # Too little room at first, and more threads than some levels have nodes.
    monkeypatch.setattr("scalebridge.solvers.linear.multigrid.hierarchy._USUAL_LINKS", 1)
    for threads in (2, 3, 16):
        assert all(np.array_equal(*pair) for pair in zip(arrays, built(threads)[1], strict=True))

    starts, neighbours, weights, ground = whole.graph
    links = sparse.csr_array((weights.astype(float), neighbours, starts), (len(ground),) * 2).toarray()
    assert np.array_equal(links, links.T)
    matrix = np.diag(links.sum(axis=1) + ground) - links
    pieces = plain.membership(operator.pieces.number[operator.stencil.active > 0], whole.first[1])
    levels = plain.galerkin_levels(pieces.T @ laplacian(active, conductances, periodic) @ pieces, whole)
    for level, low, high in zip(levels, whole.first, whole.first[1:], strict=False):
        assert np.allclose(matrix[low:high, low:high], level.matrix, rtol=1e-5, atol=1e-13)


def test_threads_never_merge_the_same_nodes():
    shape = (40, 12, 12)
    operator = GridOperator.of(np.ones(shape, bool), [np.ones(each) for each in face_shapes(shape)])
    blocks, count = operator.pieces.blocks, len(operator.ground)
    graph = build_hierarchy(operator.edges, operator.ground, blocks, 4, 1).graph

    def merged(low, high):
        flags = np.zeros(count, bool), np.ones(count, bool)
        nodes = Nodes(blocks, np.zeros(count, np.float32), *flags, np.arange(count, dtype=np.int32))
        merge_within_blocks(Level(graph._replace(ground=graph.ground[:count]), 0, nodes), low, high)
        return ~nodes.alone

    for cut in range(count + 1):
        assert (merged(0, cut) != merged(cut, count)).all()


def test_it_preconditions_elasticity_component_by_component():
    counts = []
    for edge in (8, 20):
        mesh = skfem.MeshHex.init_tensor(*[np.arange(edge + 1.0)] * 3)
        basis = skfem.Basis(mesh, skfem.ElementVector(skfem.ElementHex1()), intorder=3)
        nodes = np.lexsort(mesh.p[::-1]).reshape((edge + 1,) * 3)[1:-1, 1:-1, 1:-1]
        unknowns = basis.nodal_dofs[:, nodes.ravel()].ravel()
        matrix = linear_elasticity(1.0, 1.0).assemble(basis)[unknowns][:, unknowns]
        cycle = preconditioner(np.ones(nodes.shape, bool), [np.ones(each) for each in face_shapes(nodes.shape)])
        force = np.random.default_rng(0).standard_normal(len(unknowns))
        counts.append(
            solved(matrix, force, lambda r, cycle=cycle: np.concatenate([cycle @ own for own in np.split(r, 3)]))[1]
        )
    assert counts[1] <= min(1.4 * counts[0], 50)
