import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image

import scalebridge
from scalebridge.readers.errors import ReadError
from scalebridge.readers.images import open_image
from scalebridge.readers.segmentation import segment

PLANE = np.random.default_rng(0).random((20, 31)) < 0.75
VOLUME = np.random.default_rng(1).random((12, 9, 10)) < 0.6
GREY = PLANE.astype(np.uint8) * 255
RGB = np.dstack([GREY] * 3)


def with_palette(path):
    picture = Image.fromarray((~PLANE).astype(np.uint8))
    picture.putpalette([255, 255, 255, 0, 0, 0])
    picture.save(path)


def slice_by_slice(path):
    for plane in VOLUME:
        tifffile.imwrite(path, plane.astype(np.uint8), append=True)


def as_slices(path, name="slice_{}.png"):
    path.mkdir()
    for number, plane in enumerate(VOLUME, start=1):
        Image.fromarray(plane.astype(np.uint8) * 255).save(path / name.format(number))
    (path / "._slice_1.png").write_bytes(b"what macOS leaves behind")
    (path / "scan.log").write_text("notes")


PLANES = {
    "ones.png": lambda path: Image.fromarray(PLANE.astype(np.uint8)).save(path),
    "bits.PNG": lambda path: Image.fromarray(PLANE).save(path),
    "deep.png": lambda path: Image.fromarray(PLANE.astype(np.uint16) * 65535).save(path),
    "rgb.png": lambda path: Image.fromarray(RGB).save(path),
    "rgba.png": lambda path: Image.fromarray(RGB).convert("RGBA").save(path),
    "transparent.png": lambda path: Image.fromarray(np.dstack([GREY] * 4)).save(path),
    "coloured.png": lambda path: Image.fromarray(np.where(RGB, [250, 230, 30], [70, 0, 80]).astype(np.uint8)).save(
        path
    ),
    "palette.png": with_palette,
    "palette.tif": with_palette,
    "grey.bmp": lambda path: Image.fromarray(GREY).save(path),
    "bits.tif": lambda path: tifffile.imwrite(path, PLANE),
    "fax.tif": lambda path: Image.fromarray(PLANE).save(path, compression="group4"),
    "lzw.tiff": lambda path: Image.fromarray(GREY).save(path, compression="tiff_lzw"),
    "rgba.tif": lambda path: Image.fromarray(RGB).convert("RGBA").save(path),
    "rgb.tif": lambda path: tifffile.imwrite(path, RGB, photometric="rgb"),
    "planar.tif": lambda path: tifffile.imwrite(
        path, RGB.transpose(2, 0, 1), photometric="rgb", planarconfig="separate", metadata=None
    ),
    "float.tif": lambda path: tifffile.imwrite(path, PLANE.astype(np.float32)),
    "bool.npy": lambda path: np.save(path, PLANE),
    "fortran.npy": lambda path: np.save(path, np.asfortranarray(PLANE.astype(">i2"))),
    "rgba.npy": lambda path: np.save(path, np.dstack([RGB, np.full_like(GREY, 255)])),
}
VOLUMES = {
    "stack.tif": lambda path: tifffile.imwrite(path, VOLUME.astype(np.uint8)),
    "plain.tif": lambda path: tifffile.imwrite(path, VOLUME.astype(np.uint16), compression="lzw", metadata=None),
    "imagej.tif": lambda path: tifffile.imwrite(path, VOLUME.astype(np.uint8), imagej=True),
    "scan.ome.tif": lambda path: tifffile.imwrite(path, VOLUME.astype(np.uint8), metadata={"axes": "ZYX"}),
    "appended.tif": slice_by_slice,
    "volume.npy": lambda path: np.save(path, VOLUME[None]),
    "array.zarr": lambda path: zarr.save_array(path, VOLUME),
    "group.zarr": lambda path: zarr.save_group(path, pores=VOLUME.astype("u1"), zarr_format=2),
    "slices": as_slices,
    "numbered": lambda path: as_slices(path, "{}.TIF"),
}


@pytest.mark.parametrize("name", [*PLANES, *VOLUMES])
def test_one_mask_however_it_is_saved(name, tmp_path):
    (PLANES | VOLUMES)[name](tmp_path / name)
    mask, image = PLANE if name in PLANES else VOLUME, open_image(tmp_path / name)
    assert image.shape == mask.shape
    assert np.array_equal(segment(image.read()).labels, mask)
    assert np.array_equal(scalebridge.permeability(tmp_path / name).k, scalebridge.permeability(mask).k, equal_nan=True)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("slices", [3, 4])
def test_a_stack_of_three_or_four_slices_is_not_a_colour_picture(slices, tmp_path):
    tifffile.imwrite(tmp_path / "thin.tif", VOLUME[:slices].astype(np.uint8))
    assert np.array_equal(open_image(tmp_path / "thin.tif").read(), VOLUME[:slices])


@pytest.mark.parametrize("name", ["stack.tif", "plain.tif", "imagej.tif", "appended.tif", "volume.npy", "rgb.png"])
def test_a_truncated_file_never_gives_a_smaller_image(name, tmp_path):
    path = tmp_path / name
    (PLANES | VOLUMES)[name](path)
    content, whole, refused = path.read_bytes(), open_image(path).read(), 0
    lengths = range(0, len(content), len(content) // 150 + 1)
    for length in lengths:
        path.write_bytes(content[:length])
        try:
            assert np.array_equal(open_image(path).read(), whole), length
        except ReadError as error:
            refused += "truncated" in str(error)
    assert refused > len(lengths) / 3


@pytest.mark.parametrize(
    ("stray", "message"), [("preview.png", "not named like"), ("slice_14.png", "missing or repeated")]
)
def test_a_folder_with_a_stray_or_missing_slice_is_refused(stray, message, tmp_path):
    as_slices(tmp_path / "scan")
    Image.fromarray(VOLUME[0].astype(np.uint8)).save(tmp_path / "scan" / stray)
    with pytest.raises(ReadError, match=message):
        open_image(tmp_path / "scan")


def test_pickles_are_not_loaded(tmp_path):
    np.save(tmp_path / "objects.npy", np.full((2, 2), None))
    with pytest.raises(ReadError):
        open_image(tmp_path / "objects.npy")


def test_an_image_too_large_for_memory_is_refused_from_its_header(tmp_path):
    zarr.create_array(tmp_path / "huge.zarr", shape=(20_000,) * 3, chunks=(100,) * 3, dtype="u1")
    with pytest.raises(scalebridge.InputError, match=r"20000 × 20000 × 20000 needs about .* GB"):
        scalebridge.permeability(tmp_path / "huge.zarr")


@pytest.mark.parametrize(
    ("values", "choice", "message"),
    [
        (np.arange(12).reshape(3, 4) % 3 * 85, {}, r"labels 0 \(33.3%\), 85 .*170 .*--pore"),
        (np.arange(400).reshape(20, 20), {}, "400 grey levels.*threshold"),
        (GREY, {"label": 1}, r"no value 1; it has the labels 0 .*255"),
        (GREY, {"phases": {1: 2.0}}, "no value 1"),
        (PLANE, {"below": 128}, "does not divide"),
        (GREY, {"label": 0, "below": 3}, "one way only"),
        (np.where(PLANE, 1, np.nan), {}, "NaN"),
    ],
)
def test_an_unclear_choice_of_pore_is_refused(values, choice, message):
    with pytest.raises(ReadError, match=message):
        segment(values, **choice)


def test_choices_of_pore():
    assert np.array_equal(segment(GREY, label=0).labels, ~PLANE)
    assert np.array_equal(segment(GREY, below=100).labels, ~PLANE)
    assert segment(np.arange(6)[None], above=1, below=4).labels.tolist() == [[0, 0, 1, 1, 0, 0]]
    assert segment(np.full((2, 2), 255)).labels.all()
    assert not segment(np.zeros((2, 2)), label=1).labels.any()
