"""The value for the true shape and its interval, on shapes that the weights were not fitted to."""

import numpy as np
import pytest
from scipy import ndimage
from support import ROOT, run, run_json

import scalebridge
from scalebridge.geometry.image import VoxelImage
from scalebridge.geometry.resampling import refined, surface_of, thinned

SOLVES = {
    "diffusion": lambda pores, resolution: scalebridge.permeability(
        pores, axes=[0], mask="none", resolution=resolution
    ),
    "stokes": lambda pores, resolution: scalebridge.stokes(
        pores, voxel=f"{1 / len(pores)}m", axes=[0], mask="none", resolution=resolution
    ),
    "stiffness": lambda pores, resolution: scalebridge.stiffness(
        pores, solid=(1, 0.3), pore=0, mask="none", resolution=resolution
    ),
}


def waves(seed, dimensions):
    """A smooth medium at any size."""
    rng = np.random.default_rng(seed)
    numbers, phases = rng.normal(scale=9 if dimensions == 3 else 14, size=(30, dimensions)), rng.uniform(0, 7, 30)
    level = rng.uniform(-1, 3) if dimensions == 3 else rng.uniform(2.5, 4)

    def pores(size):
        lines = np.exp(1j * numbers[..., None] * (np.arange(size) + 0.5) / size)
        lines[:, 0] *= np.exp(1j * phases[:, None])
        return (
            np.einsum(",".join(f"w{x}" for x in "ijk"[:dimensions]), *lines.swapaxes(0, 1), optimize=True).real < level
        )

    return pores


def voxel_value(result):
    return (result.k if hasattr(result, "k") else result.stiffness)[0, 0]


@pytest.mark.parametrize(
    ("physics", "dimensions", "size", "count"),
    [("diffusion", 3, 24, 10), ("stokes", 2, 48, 20), ("stiffness", 2, 32, 10)],
)
def test_the_interval_covers_the_limit(physics, dimensions, size, count):
    solve, found = SOLVES[physics], {"quick": [], "full": []}
    for seed in range(count):
        pores = waves(seed, dimensions)
        fine, finer = (voxel_value(solve(pores(factor * size), "off")) for factor in (2, 4))
        for resolution, rows in found.items():
            result = solve(pores(size), resolution)
            limit = result.extrapolated
            if fine and not limit.too_coarse[0]:
                rows.append(
                    np.log([voxel_value(result), limit.value[0], limit.lower[0], limit.upper[0]])
                    - np.log(finer**2 / fine)
                )
    for rows in found.values():
        voxels, value, lower, upper = np.transpose(rows)
        assert len(rows) >= 0.7 * count
        assert np.mean((lower <= 0) & (upper >= 0)) >= 0.8
        assert np.median(upper - lower) < (0.15 if dimensions == 3 else 0.45)
    if physics == "diffusion":
        assert np.median(abs(value)) < np.median(abs(voxels)) / 4
        assert np.mean((lower <= voxels) & (voxels <= upper)) < 0.5


def test_an_array_of_spheres_comes_near_its_published_value():
    squared = sum(np.ix_(*[(np.arange(25) - 12 + shift) ** 2 for shift in (0.31, -0.17, 0.43)]))
    result = scalebridge.permeability(squared > np.quantile(squared, 0.3), boundary="periodic", mask="none")
    assert (result.k.diagonal() < 0.97 * 0.605670).all()
    assert result.extrapolated.value == pytest.approx(0.605670, rel=0.015)


def test_noise_is_too_coarse_to_tell(tmp_path):
    np.save(tmp_path / "noise.npy", np.random.default_rng(0).random((24, 24, 24)) < 0.7)
    summary = run_json("permeability", tmp_path / "noise.npy", "--axis", 1, "--resolution", "FULL")
    nothing = dict.fromkeys(("k", "lower", "upper"), [None] * 3)
    assert summary["extrapolated"] == nothing | {"too_coarse": [False, True, False], "resolution": "full"}
    assert "too coarse to tell" in run("permeability", tmp_path / "noise.npy").stdout


def test_the_voxels_value_stays_where_it_is():
    off, quick, full = (
        scalebridge.permeability(ROOT / "examples/discs.png", resolution=each) for each in ("off", "quick", "full")
    )
    assert off.summary() == quick.summary() | {"extrapolated": None} == full.summary() | {"extrapolated": None}
    with pytest.raises(scalebridge.InputError, match="quick, full, off"):
        scalebridge.permeability(ROOT / "examples/discs.png", resolution="fine")


@pytest.mark.parametrize("resolution", ["quick", "full"])
def test_a_uniform_body_has_no_error_and_a_blocked_one_stays_blocked(resolution):
    uniform = scalebridge.stiffness(np.zeros((9, 8, 5)), {0: (7, 0.2)}, resolution=resolution)
    for each in (uniform.extrapolated.value, uniform.extrapolated.lower, uniform.extrapolated.upper):
        assert each == pytest.approx(uniform.stiffness.diagonal(), rel=1.1e-3)
    pores = np.ones((24, 24), bool)
    pores[8:16] = False
    found = scalebridge.permeability(pores, resolution=resolution).extrapolated
    assert (found.value[0], found.lower[0], found.upper[0], found.too_coarse[0]) == (0, 0, 0, False)
    assert found.lower[1] <= 2 / 3 <= found.upper[1] < 0.68


@pytest.mark.parametrize("shape", [(6, 32), (6, 32, 6)])
@pytest.mark.parametrize("width", [8, 16])
def test_a_slit_comes_to_its_closed_form(shape, width):
    pores = np.zeros(shape, bool)
    pores[:, 4 : 4 + width] = True
    found = scalebridge.stokes(pores, voxel="1m", mask="none", axes=[0]).extrapolated
    assert found.value[0] == pytest.approx(width**3 / 384, rel=2e-3)


def test_a_chip_of_one_or_two_voxels_is_too_coarse():
    chip = np.pad(np.ones((16, 16, 1), bool), ((0, 0), (0, 0), (1, 1)))
    for pores, boundary in ((chip, "sealed"), (np.ones((16, 16, 2), bool), "walled")):
        assert scalebridge.stokes(pores, voxel="1m", mask="none", boundary=boundary).extrapolated.too_coarse[:2].all()


def test_extruding_an_image_does_not_narrow_its_interval():
    flat = waves(3, 2)(48)
    one, many = (SOLVES["diffusion"](each, "full").extrapolated for each in (flat, np.stack([flat] * 12, axis=2)))
    assert (many.lower[0], many.upper[0]) == pytest.approx((one.lower[0], one.upper[0]), rel=0.01)


def test_thinned_versions_share_out_the_voxels():
    image = VoxelImage(np.arange(3 * 7 * 6, dtype=np.uint8).reshape(3, 7, 6), (5.0, 1.0, 2.0))
    versions = thinned(image, 2, 8)
    assert sorted(np.concatenate([each.labels.ravel() for each in versions])) == list(range(126))
    assert {each.edges for each in versions} == {(5, 2, 4)}


def test_refining_keeps_the_shares_and_halves_the_steps():
    field = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(30, 30, 30)), 3, mode="wrap")
    image = VoxelImage(np.digitize(field, np.quantile(field, [0.2, 0.7])).astype(np.uint8))
    finer = refined(image, np.arange(3), wraps=True)
    assert finer.shares() == pytest.approx(image.shares(), abs=0.003)
    assert np.mean(finer.labels[::2, ::2, ::2] == image.labels) > 0.93
    split = VoxelImage(image.labels.repeat(2, 0).repeat(2, 1).repeat(2, 2))
    assert (
        surface_of(split, np.arange(3), [0, 1, 2]).roundness
        < 0.6
        < 0.9
        < surface_of(finer, np.arange(3), [0, 1, 2]).roundness
    )
