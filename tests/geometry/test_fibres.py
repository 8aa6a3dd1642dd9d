import numpy as np
import pytest

import scalebridge
from scalebridge.geometry.fibres import FibreCell, random_directions
from scalebridge.pipelines.kinds import compose, load_study


@pytest.mark.parametrize("spread", [0, 15, 60, 80, 90])
def test_the_spread_is_the_median_angle_to_the_axis(spread):
    directions = random_directions(np.random.default_rng(0), 100_000, 1, spread)
    assert np.median(np.degrees(np.arccos(np.abs(directions[:, 1])))) == pytest.approx(spread, abs=0.3)
    moments = directions.T @ directions / len(directions)
    assert moments[0, 0] == pytest.approx(1 / 3 if spread == 60 else moments[2, 2], abs=0.005)


def test_voxels_are_those_within_a_cylinder_or_its_copies():
    rng, shape = np.random.default_rng(1), (14, 9, 20)
    box = np.divide(shape, shape[0])
    cell = FibreCell(rng.random((5, 3)) * box, random_directions(rng, 5, 0, 60), rng.uniform(0.08, 0.2, 5), 1.3, shape)
    points, pores = (np.moveaxis(np.indices(shape), 0, -1) + 0.5) / shape[0], np.ones(shape, bool)
    for centre, direction, radius in zip(cell.centres, cell.directions, cell.radii, strict=True):
        for shift in np.ndindex(5, 5, 5):
            offsets = points - centre + np.subtract(shift, 2) * box
            across = np.linalg.norm(np.cross(offsets, direction), axis=-1)
            pores &= (across > radius) | (np.abs(offsets @ direction) > 0.65)
    assert 0.3 < pores.mean() < 0.9
    assert np.array_equal(cell.voxels().labels, pores)


@pytest.mark.parametrize(
    "fibres",
    [
        {},
        {"spread": 0, "axis": 1},
        {"spread": 0, "length": 2.5},
        {"spread": 90, "length": 4},
        {"spread": 90, "radii": [0.04, 0.1], "length": 0.5},
    ],
)
def test_cells_have_the_porosity_on_average(fibres):
    cells = compose(load_study("porous", {"fibres": fibres, "size": [32, 24, 40], "porosity": 0.7})).microstructure
    assert np.mean([cells.draw(0, n).voxels().share(1) for n in range(100)]) == pytest.approx(0.7, abs=0.005)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"size": [48, 48]}, "three numbers"),
        ({"size": 8}, "fall apart"),
        ({"porosity": 0.9999}, "change fibres.radii"),
        ({"obstacles.radii": 0.1}, "the cells hold fibres"),
    ],
)
def test_cells_that_cannot_be_made(changes, message):
    with pytest.raises(scalebridge.InputError, match=message):
        compose(load_study("porous", {"fibres.spread": 30} | changes))
