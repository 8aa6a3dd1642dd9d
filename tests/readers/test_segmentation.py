"""Which voxels are pore does not depend on how a file shows them."""

import io

import numpy as np
import pytest
import tifffile
from images import disc, grains, pores_of, specimen_of
from matplotlib import colormaps
from PIL import Image
from support import run_json

import scalebridge
from scalebridge.readers.errors import ReadError

PLANE = np.random.default_rng(0).random((20, 31)) < 0.75
GREY = PLANE.astype(np.uint8) * 255
LABELS = np.tile(np.array([0, 1, 1, 2, 2, 2, 2, 2], np.uint8), (8, 1))
SMOOTH = np.clip(grains((40, 40), 3) * 50 + 128, 0, 255).astype(np.uint8)


def with_palette(path, indices, colours):
    picture = Image.fromarray(indices.astype(np.uint8))
    picture.putpalette(np.ravel(colours).tolist())
    picture.save(path)
    return path


@pytest.mark.parametrize(
    ("values", "choice", "message"),
    [
        (np.arange(12).reshape(3, 4) % 3 * 85, {}, r"labels 0 \(33.3%\), 85 .*170 .*--pore"),
        (np.arange(400).reshape(20, 20), {}, "400 grey levels.*threshold"),
        (GREY, {"pore": 1}, r"no value 1; it has the labels 0 .*255"),
        (GREY, {"pore": [255, 1]}, "no value 1"),
        (GREY, {"phases": {1: 2.0}}, "no value 1"),
        (PLANE, {"below": 128}, "does not divide"),
        (GREY, {"pore": 0, "below": 3}, "one way only"),
        (np.where(PLANE, 1, np.nan), {}, "NaN"),
        (SMOOTH, {"pore": 128}, "threshold"),
    ],
)
def test_an_unclear_choice_of_pore_is_refused(values, choice, message):
    with pytest.raises(ReadError, match=message):
        pores_of(values, **choice)


def test_choices_of_pore():
    assert np.array_equal(pores_of(GREY, pore=0), ~PLANE)
    assert np.array_equal(pores_of(GREY, below=100), ~PLANE)
    assert np.array_equal(pores_of(np.where(PLANE, 0.1, 0.7).astype("f4"), pore=0.1), PLANE)
    assert pores_of(np.arange(6)[None], above=1, below=4).tolist() == [[0, 0, 1, 1, 0, 0]]
    assert pores_of(np.full((2, 2), 255)).all()
    assert not pores_of(np.zeros((2, 2)), pore=1).any()


def test_numbered_grains_and_a_grey_solid_keep_their_pore_label():
    numbered = np.random.default_rng(0).integers(0, 200, (30, 30)).repeat(4, 0).repeat(4, 1)
    numbered[numbered > 150] = 0
    assert np.array_equal(pores_of(numbered, pore=0), numbered == 0)
    assert np.array_equal(pores_of(SMOOTH * (SMOOTH > 128), pore=0), SMOOTH <= 128)


def test_a_repeated_pore_option_takes_every_label(tmp_path):
    np.save(tmp_path / "a.npy", LABELS * 85)
    assert run_json("permeability", tmp_path / "a.npy", "--pore", 85, "--pore", 170)["porosity"] == 7 / 8


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.bmp"])
def test_coloured_labels_are_their_stored_values(name, tmp_path):
    path = with_palette(tmp_path / name, LABELS, [[255, 255, 255], [255, 0, 0], [0, 0, 0]])
    assert scalebridge.permeability(path, pore=0).porosity == 0.125
    assert np.array_equal(pores_of(path, phases={2: 1, 1: 0.5}), np.choose(LABELS, [0, 2, 1]))
    assert np.array_equal(pores_of(path, pore=255), LABELS == 0)
    with pytest.raises(ReadError, match="could mean either"):
        pores_of(path, above=0)


def test_a_grey_picture_with_a_palette_to_make_it_small_is_its_shades(tmp_path):
    Image.fromarray(SMOOTH).convert("RGB").quantize(256, Image.Quantize.MEDIANCUT).save(tmp_path / "small.png")
    assert np.array_equal(pores_of(tmp_path / "small.png", below=100), SMOOTH < 100)
    path = with_palette(tmp_path / "two.png", ~PLANE, [255] * 3 + [0] * 3)
    assert np.array_equal(pores_of(path, pore=255), PLANE)
    with pytest.raises(ReadError, match="0 as 255, 1 as 0"):
        pores_of(path, pore=0)


@pytest.mark.parametrize("name", ["white is zero.tif", "a.tif", "a.png", "a.bmp"])
def test_an_inverted_look_up_table_gives_one_answer_in_every_format(name, tmp_path):
    def saved(values):
        if " " in name:
            tifffile.imwrite(tmp_path / name, values, photometric="miniswhite")
            return tmp_path / name
        return with_palette(tmp_path / name, values, np.arange(256)[::-1].repeat(3))

    with pytest.raises(ReadError, match="--pore"):
        pores_of(saved(GREY))
    assert np.array_equal(pores_of(saved(GREY), pore=255), PLANE)
    assert np.array_equal(pores_of(saved(SMOOTH), below=100), SMOOTH < 100)


def test_false_colours_change_nothing(tmp_path):
    path = with_palette(tmp_path / "a.png", SMOOTH, colormaps["turbo"](np.arange(256), bytes=True)[:, :3])
    assert np.array_equal(pores_of(path, above=150), SMOOTH > 150)


@pytest.mark.parametrize("quality", [30, 75, 100])
@pytest.mark.parametrize("name", ["a.jpg", "once a jpeg.png", "jpeg.tif"])
def test_a_label_is_refused_after_jpeg_and_a_threshold_is_right(name, quality, tmp_path):
    pores, content = grains((64, 64), 4) > 0, io.BytesIO()
    Image.fromarray(pores.astype(np.uint8) * 255).save(content, "jpeg", quality=quality)
    if name.endswith("png"):
        Image.open(content).save(tmp_path / name)
    elif name.endswith("jpg"):
        (tmp_path / name).write_bytes(content.getvalue())
    else:
        tifffile.imwrite(tmp_path / name, pores * np.uint8(255), compression="jpeg", compressionargs={"level": quality})
    for choice in ({}, {"pore": 255}, {"phases": {255: 1}}):
        with pytest.raises(ReadError, match=r"threshold|--below"):
            pores_of(tmp_path / name, **choice)
    assert (pores_of(tmp_path / name, above=127) != pores).mean() < 0.003


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_what_is_transparent_around_a_specimen_is_no_part_of_it(mode, tmp_path):
    pores, inside = grains((6, 40, 40), 1.5) > 0, disc((40, 40), 18)
    (tmp_path / "slices").mkdir()
    for number, plane in enumerate(pores):
        picture = Image.fromarray(np.dstack([plane & inside, inside]).astype(np.uint8) * 255)
        picture = picture.convert("RGBA").quantize(3) if mode == "P" else picture.convert(mode)
        picture.save(tmp_path / f"slices/{number}.png")
    assert specimen_of(tmp_path / "slices").share(1) == pores[:, inside].mean()


def test_transparency_as_a_phase(tmp_path):
    Image.fromarray(np.dstack([GREY * 0, GREY])).save(tmp_path / "only.png")
    with pytest.raises(ReadError, match="only through transparency"):
        pores_of(tmp_path / "only.png")
    Image.fromarray(np.dstack([GREY // 5, GREY])).save(tmp_path / "dark on clear.png")
    with pytest.raises(ReadError, match="--pore"):
        pores_of(tmp_path / "dark on clear.png")
    assert np.array_equal(pores_of(tmp_path / "dark on clear.png", pore=0), ~PLANE)
