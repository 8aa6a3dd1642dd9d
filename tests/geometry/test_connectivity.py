import numpy as np
import pytest
from darcy import reference_k

from scalebridge.geometry import plain
from scalebridge.geometry.image import VoxelImage
from scalebridge.geometry.packing import equal_radii, fuller_radii, pack_spheres
from scalebridge.geometry.padding import Padding
from scalebridge.geometry.pieces import contacts, find_pieces
from scalebridge.solvers.voxel.diffusion.flow import Darcy


def noise(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(2, 14, rng.integers(2, 4))
    return rng.random(shape) < (0.6 if len(shape) == 2 else 0.35)


@pytest.mark.parametrize("seed", range(20))
def test_pieces_and_their_contacts_are_the_plain_ones(seed):
    selected = noise(seed)
    padding, block = Padding(selected.shape), (4,) * selected.ndim
    phase = padding.flat(selected, np.uint8)
    pieces = find_pieces(phase, np.eye(2, dtype=bool), padding.box(block))
    number, expected = padding.view(pieces.number)[padding.inside], plain.pieces(selected, 4)
    assert len(set(zip(number[selected], expected[selected], strict=True))) == len(pieces.sizes) == expected.max()
    assert np.array_equal(np.bincount(number[selected]), pieces.sizes)
    for axis, stride in enumerate(padding.strides):
        found = contacts(pieces, phase & np.roll(phase, stride), padding.box(block), padding.of_three(axis), True)
        line = np.moveaxis(number, axis, 0)
        pairs = np.column_stack([line[1:].ravel(), line[:-1].ravel()])
        touching = pairs[(pairs >= 0).all(axis=1) & (pairs[:, 0] != pairs[:, 1])]
        assert sorted(found.pairs.repeat(found.weights.astype(int), axis=0).tolist()) == sorted(touching.tolist())


@pytest.mark.parametrize("boundary", ["sealed", "brownian", "periodic"])
def test_what_spans_is_what_carries_flow(boundary):
    for seed in range(60):
        pores = noise(seed)
        periodic = {"sealed": (), "brownian": range(1, pores.ndim), "periodic": range(pores.ndim)}[boundary]
        spans, k = plain.spanning(pores, 0, tuple(periodic)), reference_k(pores, boundary)[0, 0]
        assert spans.any() == (k > 1e-15)
        assert reference_k(spans, boundary)[0, 0] == pytest.approx(k, abs=1e-12)
        assert Darcy(boundary).solve(VoxelImage.binary(pores), [0]).connected_porosity[0] == pytest.approx(spans.mean())


@pytest.mark.parametrize(
    ("radii", "jams"),
    [
        (fuller_radii(15, 25, 0.5, 0.15, 100), False),
        (fuller_radii(6, 25, 0.5, 0.15, 100), False),
        (equal_radii(10, 0.25, 100), True),
    ],
    ids=["few", "many", "after jams"],
)
@pytest.mark.parametrize("beside", [0, 100], ids=["alone", "before enough dust to need a grid"])
def test_a_packing_is_the_plain_one(radii, jams, beside):
    radii = np.r_[radii, np.full(beside, 2.0)]
    darts = np.random.default_rng(0).random((60_000, 3))
    expected = plain.adsorb(darts, radii, 100, 5_000 + 50 * len(radii))
    assert pack_spheres(radii, 100, np.random.default_rng(0)).centres == pytest.approx(expected)
    assert jams != np.allclose(expected[0], radii[0] + (100 - 2 * radii[0]) * darts[0])
