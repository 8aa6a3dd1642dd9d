"""A core's outside is neither pore nor solid."""

import re
from itertools import islice

import numpy as np
import pytest
import tifffile
from images import disc, grains, specimen_of
from PIL import Image
from support import ROOT, stored

import scalebridge
from scalebridge.geometry.shapes import Obstacles
from scalebridge.readers.errors import ReadError

Y, X = np.mgrid[:20, :20]
INSIDE = disc((20, 20), 10)
# Straight pores, so that k is the porosity: 35 of the core's 316 voxels.
CORE = np.where(INSIDE, np.where((Y % 3 == 1) & (X % 3 == 1), 60, 200), 0).astype(np.uint8)[None].repeat(6, axis=0)


def scanned_core(shape=(24, 120, 120), radius=50, offset=(0, 0), porosity=0.25, noise=8, seed=0):
    """Grey values with air around the core, as dark as its pores; and its pores."""
    field = grains(shape, 2, seed)
    pores = field < np.quantile(field, porosity)
    grey = np.where(pores | ~disc(shape[-2:], radius, offset), 70, 180)
    return grey + np.random.default_rng(seed).normal(0, noise, shape), pores


def test_every_way_to_give_the_mask(tmp_path):
    Image.fromarray(INSIDE).save(tmp_path / "section.png")
    tifffile.imwrite(tmp_path / "volume.tif", CORE > 0)
    images = [np.where(CORE > 0, CORE, np.nan), np.ma.masked_equal(CORE, 0)]
    masks = [0, "0", "circle", INSIDE, tmp_path / "section.png", str(tmp_path / "volume.tif")]
    for image, mask in [*((each, None) for each in images), *((CORE, each) for each in masks)]:
        result = scalebridge.permeability(image, below=128, mask=mask)
        assert [result.porosity, result.k[0, 0]] == pytest.approx([35 / 316] * 2)
        assert np.isnan(result.k[1, 1])
    lying = scalebridge.permeability(CORE.transpose(1, 2, 0), below=128, mask="circle:2")
    assert lying.k[2, 2] == pytest.approx(35 / 316)
    cropped = scalebridge.permeability(CORE, below=128, mask=tmp_path / "volume.tif", crop="1:4,0:10,all")
    assert cropped.porosity == np.mean(CORE[0, :10][INSIDE[:10]] == 60)


@pytest.mark.parametrize("choice", [{"below": 128}, {"pore": 60}, {"phases": {60: 1, 200: 0.1}}])
def test_a_value_that_lies_only_around_the_core_is_named(choice):
    with pytest.raises(ReadError, match="give --mask 0"):
        scalebridge.permeability(CORE, **choice)
    assert scalebridge.permeability(CORE, mask="none", **choice).shape == CORE.shape


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"radius": 59},
        {"radius": 66},
        {"radius": 40, "offset": (9, -12)},
        {"porosity": 0.03},
        {"porosity": 0.85},
        {"noise": 27},
        {"shape": (300, 300), "radius": 140},
        {"shape": (4, 600, 640), "radius": 280},
    ],
)
@pytest.mark.parametrize("outside", ["pore", "solid"])
def test_air_around_a_core_is_found_and_the_suggested_options_leave_it_out(options, outside):
    grey, pores = scanned_core(**options)
    choice = {"below" if outside == "pore" else "above": 125}
    with pytest.raises(ReadError, match="round core") as refusal:
        specimen_of(grey, **choice)
    crop, mask = re.search(r"--crop (\S+) --mask ([\w:]+)", str(refusal.value)).groups()
    specimen = specimen_of(grey, crop=crop, mask=mask, **choice)
    within = np.broadcast_to(
        disc(grey.shape[-2:], options.get("radius", 50), options.get("offset", (0, 0))), grey.shape
    )
    assert specimen_of(within, crop=crop, mask=mask).share(1) == 1
    assert specimen.count > 0.7 * within.sum()
    assert specimen.share(1) == pytest.approx(pores.mean() if outside == "pore" else 1 - pores.mean(), abs=0.03)


def test_a_core_along_another_axis_and_a_turned_block():
    grey, pores = scanned_core()
    with pytest.raises(ReadError, match="--mask circle:1"):
        specimen_of(grey.transpose(1, 0, 2), below=125)
    y, x = np.abs(np.indices((120, 120)) - 59.5)
    with pytest.raises(ReadError, match="a crop inside it"):
        specimen_of(pores | (y + x > 55))


def test_a_mask_that_leaves_air_around_the_core_is_refused():
    grey, _ = scanned_core()
    for image, mask in ((grey, "circle"), (grey * disc((120, 120), 60), 0)):
        with pytest.raises(ReadError, match="does not fill its mask"):
            specimen_of(image, below=125, mask=mask)


def test_a_value_that_is_also_a_phase_is_no_mask():
    grey, _ = scanned_core()
    with pytest.raises(ReadError, match="scattered"):
        specimen_of((grey > 125).astype(np.uint8), pore=0, mask=0)
    with pytest.raises(ReadError, match="leaves out the middle"):
        specimen_of(CORE, below=128, mask=~INSIDE)


def ordinary_images():
    for seed in range(150):
        rng = np.random.default_rng(seed)
        shape = (int(rng.integers(12, 130)),) * 2 if seed % 3 else (int(rng.integers(12, 40)),) * 3
        field = grains(shape, rng.uniform(0.5, shape[0] / 8), seed)
        yield field < np.quantile(field, rng.choice([0.02, 0.1, 0.3, 0.5, 0.8, 0.97]))
        radii = sorted(rng.uniform(0.01, 0.2, 2))
        yield Obstacles.random(rng, int(rng.integers(1, 60)), radii, (1,) * len(shape), bool(seed % 2)).pores(shape)
    for radius in (10, 20, 24, 28):
        yield disc((48, 48), radius)
        yield (disc((48, 48), radius) ^ disc((48, 48), radius / 2))[None].repeat(5, axis=0)
        yield ((np.indices((48,) * 3) - 23.5) ** 2).sum(axis=0) < radius**2
        yield np.tile(disc((48, 48), radius), (5, 5))


def test_unit_cells_and_random_media_are_not_taken_for_cores():
    for image in ordinary_images():
        for pores in (image, ~image):
            assert specimen_of(pores).mask is None
    duct = np.pad(grains((20, 40, 40), 1) > 0, ((0, 0), (5, 5), (5, 5)))
    assert specimen_of(duct).mask is None


def test_a_leaning_core_is_solved_where_it_has_one_cross_section():
    inside = np.array([disc((40, 40), 16, (0.3 * z - 2, 0)) for z in range(12)])
    pores = np.random.default_rng(0).random((40, 40)) < 0.3
    result = scalebridge.permeability(np.ma.masked_array(np.broadcast_to(pores, inside.shape), ~inside))
    assert result.k[0, 0] == pytest.approx(pores[inside.all(axis=0)].mean())
    assert "one cross-section" in result.summary()["notes"][-1]


def test_windows_of_a_study_lie_inside_the_core(tmp_path):
    # Every window of three voxels holds one pore in nine, and air would add to that.
    tifffile.imwrite(tmp_path / "core.tif", CORE)
    study = {"image.path": tmp_path / "core.tif", "image.below": 128, "windows": 3, "realisations": 60, "workers": 0}
    with pytest.raises(scalebridge.InputError, match=r"give image\.mask=0"):
        scalebridge.generate("porous", tmp_path / "run", study)
    for mask in ("image.mask=0", "image.mask=circle"):
        scalebridge.generate("porous", tmp_path / "run", [*(f"{key}={value}" for key, value in study.items()), mask])
    assert stored(tmp_path / "run", "porosity") == pytest.approx(1 / 9)
    scalebridge.generate(tmp_path / "run/study.yaml", tmp_path / "run")
    with pytest.raises(scalebridge.InputError, match="does not fit inside"):
        scalebridge.generate("porous", tmp_path / "other", study | {"image.mask": 0, "windows": 18})


def followed(image, **choice):
    """The specimen that results from taking each refusal's options."""
    options = {}
    for _ in range(5):
        try:
            return specimen_of(image, **choice, **options), options
        except ReadError as error:
            options |= dict(re.findall(r"--(crop|mask) ([\d:,]+|circle[:\d]*)", str(error)))
    raise AssertionError(options)


def surrounded():
    """Pores, with what scanners show around them; and where the specimen is."""
    pores = grains((60, 100, 100), 1.5) < -0.7
    z, y, x = np.indices(pores.shape) - np.array([30, 49.5, 49.5])[:, None, None, None]
    radius, fibres = np.hypot(y, x), tifffile.imread(ROOT / "examples/fibres.tif")[:60] > 0
    felt = np.broadcast_to(disc((96, 96), 44), fibres.shape)
    yield fibres | ~felt, felt
    for inside in (np.hypot(y / 1.1, x) < 40, np.hypot(y + z / 6, x) < 40, radius < 42 + z / 10):
        yield pores & inside, inside
    for gap in (0, 2):
        yield np.where(radius < 38, pores, (radius < 38 + gap) | (radius > 44)), radius < 38
    for inside in ((radius < 44) & (abs(z) < 22), z > -22, z < 20):
        yield pores | ~inside, inside
    yield (pores | (radius > 35)) & (y < 35), radius <= 35


@pytest.mark.parametrize("case", range(10))
def test_following_the_refusals_leads_inside_the_specimen(case):
    image, inside = next(islice(surrounded(), case, None))
    specimen, options = followed(image)
    assert specimen_of(inside, **{"mask": "none"} | options).share(1) > 0.995
    assert specimen.count > 0.2 * inside.sum()


def test_a_mask_lies_beside_its_study_file(tmp_path):
    tifffile.imwrite(tmp_path / "core.tif", CORE)
    tifffile.imwrite(tmp_path / "mask.tif", CORE > 0)
    (tmp_path / "a.yaml").write_text("kind: porous\nimage: {path: core.tif, below: 128, mask: mask.tif}\nwindows: 3")
    scalebridge.generate(tmp_path / "a.yaml", tmp_path / "run", {"workers": 0, "realisations": 20})
    assert stored(tmp_path / "run", "porosity") == pytest.approx(1 / 9)
