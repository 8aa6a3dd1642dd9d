import json
import logging
import os
import subprocess
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

import h5py
import nrrd
import numcodecs
import numpy as np
import pytest
import scipy.io
import SimpleITK
import tifffile
import zarr
from imagecodecs import png_encode
from images import grains, pores_of, stored_values
from PIL import Image
from support import PROGRAM

import scalebridge
from scalebridge.readers.errors import ReadError

PLANE = np.random.default_rng(0).random((20, 31)) < 0.75
VOLUME = np.random.default_rng(1).random((12, 9, 10)) < 0.6
BYTES = VOLUME.astype(np.uint8) * 255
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


def in_blocks(path, cuts, options=lambda block: {}, thumbnail=None):
    with tifffile.TiffWriter(path) as file:
        for number, block in enumerate(np.split(BYTES, cuts)):
            file.write(block.squeeze(), photometric="minisblack", **options(number))
            if thumbnail and number == 0:
                file.write(np.zeros((4, 4, 3), np.uint8), photometric="rgb", **thumbnail)


def appended_to_imagej(path):
    tifffile.imwrite(path, BYTES[:8], imagej=True, metadata={"axes": "ZYX"})
    tifffile.imwrite(path, BYTES[8:], photometric="minisblack", append="force", metadata=None)


def with_own_palettes(path):
    path.mkdir()
    for number, plane in enumerate(VOLUME):
        picture = Image.fromarray((plane ^ bool(number % 2)).astype(np.uint8))
        picture.putpalette([0, 0, 0, 255, 255, 255][:: -1 if number % 2 else 1])
        picture.save(path / f"z{number:03d}_8bit.png")


def as_hdf5(path, values, **attributes):
    with h5py.File(path, "w") as file:
        file["entry/angles"] = np.arange(5.0)
        file.create_dataset("entry/data", data=values, compression="gzip").attrs.update(attributes)


def as_metaimage(path, values, compressed=False):
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(values), path, compressed)


def with_offset_header(path):
    path.with_suffix(".img").write_bytes(b"header" * 9 + VOLUME.astype(">u2").tobytes())
    path.write_text(
        "ObjectType = Image\r\nNDims = 3\r\nDimSize = 10 9 12\r\nHeaderSize = -1\r\nElementByteOrderMSB = True\r\n"
        f"ElementType = MET_USHORT\r\nElementDataFile = {path.stem}.img\r\n"
    )


PLANES = {
    "deep rgb.png": lambda path: path.write_bytes(png_encode(np.dstack([PLANE.astype(np.uint16)] * 3))),
    "plane.mha": lambda path: as_metaimage(path, GREY),
    "plane.nrrd": lambda path: nrrd.write(str(path), GREY, index_order="C"),
    "rgb.mat": lambda path: scipy.io.savemat(path, {"picture": RGB}),
    "pyramid.tif": lambda path: [tifffile.imwrite(path, GREY[::step, ::step], append=True) for step in (1, 3, 6)],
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
    "8 and 4.tif": lambda path: in_blocks(path, [8]),
    "1 and 11.tif": lambda path: in_blocks(path, [1]),
    "compressions.tif": lambda path: in_blocks(
        path, range(1, 12), lambda block: {"compression": (None, "lzw", "zlib")[block % 3], "metadata": None}
    ),
    "strips.tif": lambda path: in_blocks(path, range(1, 12), lambda block: {"rowsperstrip": 2 + block % 2}),
    "thumbnail.tif": lambda path: in_blocks(path, [5], thumbnail={"metadata": None}),
    "tagged thumbnail.tif": lambda path: in_blocks(path, [5], thumbnail={"subfiletype": 1}),
    "imagej and more.tif": appended_to_imagej,
    "one directory.tif": lambda path: tifffile.imwrite(path, BYTES, imagej=True, truncate=True, byteorder=">"),
    "frames of one.tif": lambda path: tifffile.imwrite(path, BYTES[None, :, None], imagej=True),
    "tiled.tif": lambda path: tifffile.imwrite(path, BYTES, tile=(4, 16, 16), volumetric=True, compression="zlib"),
    "rgb stack.tif": lambda path: tifffile.imwrite(path, np.stack([BYTES] * 3, -1), compression="zlib"),
    "big.btf": lambda path: tifffile.imwrite(path, BYTES, bigtiff=True),
    "volume.mhd": lambda path: as_metaimage(path, BYTES),
    "packed.MHA": lambda path: (
        as_metaimage(path.with_suffix(".mha"), BYTES, True) or path.with_suffix(".mha").rename(path)
    ),
    "offset.mhd": with_offset_header,
    "volume.nrrd": lambda path: nrrd.write(str(path), BYTES.astype(">u2"), index_order="C"),
    "detached.nhdr": lambda path: nrrd.write(str(path), BYTES, {"encoding": "raw"}, index_order="C"),
    "volume.h5": lambda path: as_hdf5(path, VOLUME),
    "volume.mat": lambda path: scipy.io.savemat(path, {"pores": VOLUME, "scale": 2.0, "name": "core"}),
    "version 7.3.mat": lambda path: as_hdf5(path, BYTES.T, MATLAB_class="uint8"),
    "palettes": with_own_palettes,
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
    mask = PLANE if name in PLANES else VOLUME
    assert np.array_equal(pores_of(tmp_path / name), mask)
    part = (slice(2, 7), slice(1, -1), slice(3, None))[: mask.ndim]
    assert np.array_equal(pores_of(tmp_path / name, crop=part), mask[part])
    assert np.array_equal(scalebridge.permeability(tmp_path / name).k, scalebridge.permeability(mask).k, equal_nan=True)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("slices", [3, 4])
def test_a_stack_of_three_or_four_slices_is_not_a_colour_picture(slices, tmp_path):
    tifffile.imwrite(tmp_path / "thin.tif", VOLUME[:slices].astype(np.uint8))
    assert np.array_equal(stored_values(tmp_path / "thin.tif"), VOLUME[:slices])


@pytest.mark.parametrize(
    "name",
    [
        "stack.tif",
        "plain.tif",
        "imagej.tif",
        "appended.tif",
        "volume.npy",
        "rgb.png",
        "scan.ome.tif",
        "compressions.tif",
        "one directory.tif",
        "big.btf",
        "volume.nrrd",
        "packed.MHA",
        "volume.h5",
        "volume.mat",
    ],
)
def test_a_truncated_file_never_gives_a_smaller_image(name, tmp_path):
    path = tmp_path / name
    (PLANES | VOLUMES)[name](path)
    content, whole, refused = path.read_bytes(), stored_values(path), 0
    lengths = range(0, len(content), len(content) // 60 + 1)
    for length in lengths:
        path.write_bytes(content[:length])
        try:
            assert np.array_equal(stored_values(path), whole), length
        except ReadError as error:
            refused += "truncated" in str(error) or name.endswith(".mat")
    assert refused > len(lengths) / 3


def test_pickles_are_not_loaded(tmp_path):
    np.save(tmp_path / "objects.npy", np.full((2, 2), None))
    with pytest.raises(ReadError):
        stored_values(tmp_path / "objects.npy")
    zarr.create_array(tmp_path / "a.zarr", data=BYTES, zarr_format=2, filters=[numcodecs.Pickle()])
    with pytest.raises(ReadError, match="pickles"):
        stored_values(tmp_path / "a.zarr")


def test_an_image_too_large_for_memory_is_refused_from_its_header(tmp_path):
    zarr.create_array(tmp_path / "huge.zarr", shape=(20_000,) * 3, chunks=(100,) * 3, dtype="u1")
    with pytest.raises(scalebridge.InputError, match=r"20000 × 20000 × 20000 needs about .* GB"):
        scalebridge.permeability(tmp_path / "huge.zarr")


def test_a_crop_of_such_an_image_is_read_alone(tmp_path):
    huge = zarr.create_array(tmp_path / "huge.zarr", shape=(20_000,) * 3, chunks=(100,) * 3, dtype="u1")
    huge[500:512, :9, :10] = BYTES
    assert np.array_equal(pores_of(tmp_path / "huge.zarr", crop="500:512, 0:9, :10"), VOLUME)


@pytest.mark.parametrize("crop", ["0:5,0:5", "0:13,all,all", "5:5,:,:", "0:6:2,:,:", "half"])
def test_a_crop_that_does_not_fit_is_refused(crop):
    with pytest.raises(ReadError, match="crop"):
        pores_of(VOLUME, crop=crop)


def test_a_truncated_stack_is_refused_whatever_other_threads_and_the_logging_do(tmp_path):
    for name in ("good.tif", "cut.tif"):
        VOLUMES["plain.tif"](tmp_path / name)
    with tifffile.TiffFile(tmp_path / "cut.tif") as file:
        end = file.pages[7].offset
    (tmp_path / "cut.tif").write_bytes((tmp_path / "cut.tif").read_bytes()[:end])

    def slices(name):
        try:
            return len(stored_values(tmp_path / name))
        except ReadError:
            return None

    logging.disable()
    try:
        with ThreadPoolExecutor(2) as threads:
            assert list(threads.map(slices, ["good.tif", "cut.tif"] * 50)) == [12, None] * 50
    finally:
        logging.disable(logging.NOTSET)


def with_pages(path, pages, **options):
    with tifffile.TiffWriter(path) as file:
        for page, own in pages:
            file.write(page, metadata=None, **options, **own)
    return path


def test_pages_that_are_tagged_in_turn_as_inverted(tmp_path):
    stairs = np.zeros((9, 5, 10), np.uint8)
    for z in range(9):
        stairs[z, :, z : z + 2] = 255
    tags = [{"photometric": ("minisblack", "miniswhite")[z % 2]} for z in range(9)]
    result = scalebridge.permeability(with_pages(tmp_path / "tags.tif", zip(stairs, tags, strict=True)))
    assert (result.shape, result.k[0, 0]) == ((9, 5, 10), pytest.approx(0.057, abs=5e-4))
    stairs[1::2] = ~stairs[1::2]
    with pytest.raises(ReadError, match="negatives"):
        pores_of(with_pages(tmp_path / "negatives.tif", zip(stairs, tags, strict=True)))


@pytest.mark.parametrize(
    ("pages", "message"),
    [
        ([*BYTES[:5], BYTES[5, :-1], *BYTES[6:]], "page 5 .* another size"),
        ([np.zeros((40, 40), np.uint8), *BYTES], "page 1 .* another size"),
        ([*BYTES[:5], *BYTES[5:].astype(np.uint16)], "page 5 .* another bit depth"),
    ],
)
def test_pages_that_are_no_volume_are_refused(pages, message, tmp_path):
    with pytest.raises(ReadError, match=message):
        pores_of(with_pages(tmp_path / "pages.tif", [(page, {}) for page in pages]))


def named_axes(path, values, axes):
    if path.suffix == ".zarr":
        group = zarr.open_group(path, mode="w")
        group.create_array("s0", data=values)
        kinds = {"T": "time", "C": "channel"}
        named = [{"name": axis.lower(), "type": kinds.get(axis, "space")} for axis in axes]
        group.attrs["ome"] = {"multiscales": [{"axes": named, "datasets": [{"path": "s0"}]}]}
    elif path.suffix == ".nrrd":
        kinds = [{"T": "time", "C": "list"}.get(axis, "domain") for axis in axes[::-1]]
        nrrd.write(str(path), values, {"kinds": kinds}, index_order="C")
    elif path.suffix == ".h5":
        as_hdf5(path, values, axistags=json.dumps({"axes": [{"key": axis.lower()} for axis in axes]}))
    else:
        imagej = "ome" not in path.name
        tifffile.imwrite(path, values, imagej=imagej, metadata={"axes": axes}, compression=None if imagej else "zlib")


@pytest.mark.parametrize("name", ["imagej.tif", "a.ome.tif", "a.zarr", "a.nrrd", "a.h5"])
@pytest.mark.parametrize(
    ("axes", "word"), [("TYX", "frame"), ("CYX", "channel"), ("TZYX", "frame"), ("ZCYX", "channel")]
)
def test_channels_and_frames_are_chosen_and_never_taken_for_slices(name, axes, word, tmp_path):
    wanted = VOLUME if "Z" in axes else PLANE
    both = np.stack([~wanted, wanted], axes.index(word[0].upper() if word == "channel" else "T"))
    named_axes(tmp_path / name, both.astype(np.uint8), axes)
    with pytest.raises(ReadError, match=f"--{word} 0 to 1"):
        pores_of(tmp_path / name)
    with pytest.raises(ReadError, match=f"no {word} 2"):
        pores_of(tmp_path / name, **{word: 2})
    assert np.array_equal(pores_of(tmp_path / name, **{word: 1}), wanted)
    if "Z" not in axes:
        assert np.array_equal(pores_of(tmp_path / name, **{word: "all"}), both)


def test_one_of_several_arrays_is_named_in_the_path(tmp_path):
    scipy.io.savemat(tmp_path / "two.mat", {"grey": ~VOLUME, "pores": VOLUME})
    with h5py.File(tmp_path / "two.h5", "w") as file:
        file["raw/grey"], file["pores"] = ~VOLUME, VOLUME
    for name in ("two.mat", "two.h5"):
        with pytest.raises(ReadError, match=r"grey.*add the name"):
            pores_of(tmp_path / name)
        assert np.array_equal(pores_of(tmp_path / name / "pores"), VOLUME)


def test_raw_values_in_the_wrong_shape_type_or_byte_order_are_refused(tmp_path):
    values = (grains((20, 40, 60), 2) * 3000 + 20_000).astype(">u2")
    values.tofile(path := tmp_path / "scan.raw")
    assert np.array_equal(pores_of(path, below=20_000, shape="20x40x60", dtype=">uint16"), values < 20_000)
    for options, message in [
        ({}, "--shape"),
        ({"shape": (20, 40, 60)}, "2 for each"),
        ({"shape": (20, 40, 60), "dtype": "uint16"}, "--dtype '>uint16'"),
        ({"shape": (60, 40, 20), "dtype": ">u2"}, "--shape 20,40,60"),
    ]:
        with pytest.raises(ReadError, match=message):
            pores_of(path, below=20_000, **options)


def test_a_metaimage_whose_data_are_longer_than_it_says_is_refused(tmp_path):
    as_metaimage(tmp_path / "a.mhd", BYTES)
    assert np.array_equal(pores_of(tmp_path / "a.raw"), VOLUME)
    BYTES.astype(np.uint16).tofile(tmp_path / "a.raw")
    with pytest.raises(ReadError, match="MET_UCHAR"):
        pores_of(tmp_path / "a.mhd")


def test_a_scanners_folder(tmp_path):
    as_slices(tmp_path / "scan", "core_7um_rec{:08d}.bmp")
    Image.fromarray(BYTES[0]).save(tmp_path / "scan/core_7um_rec_spr.bmp")
    for angle in range(30):
        Image.fromarray(GREY).save(tmp_path / f"scan/core_7um_{angle:04d}.tif")
    log = "[Acquisition]\r\nImage Pixel Size (um)=3.5\r\n[Reconstruction]\r\nPixel Size (um)=7.00082\r\n"
    (tmp_path / "scan/core_7um_rec.log").write_text(log)
    assert np.array_equal(pores_of(tmp_path / "scan"), VOLUME)
    for slice_ in sorted(tmp_path.glob("scan/*rec0*"))[1::2]:
        slice_.unlink()
    summary = scalebridge.permeability(tmp_path / "scan").summary()
    assert (summary["voxel"], summary["voxel_unit"]) == ((14.00164, 7.00082, 7.00082), "µm")
    assert "Left out 31 images" in summary["notes"][1]


@pytest.mark.parametrize(
    ("strays", "message"),
    [
        (["slice.png"], "not named like"),
        (["slice_3 - Copy.png"], "not named like"),
        (["slice_14.png"], "missing or repeated"),
        (["slice_3.tif"], "missing or repeated"),
        ([f"mask_{number}.png" for number in range(12)], "several series"),
    ],
)
def test_a_folder_with_a_stray_or_missing_slice_is_refused(strays, message, tmp_path):
    as_slices(tmp_path / "scan")
    for stray in strays:
        Image.fromarray(BYTES[0]).save(tmp_path / "scan" / stray)
    with pytest.raises(ReadError, match=message):
        pores_of(tmp_path / "scan")
    if len(strays) > 1:
        assert np.array_equal(pores_of(tmp_path / "scan/slice_*.png"), VOLUME)


def test_a_crop_of_a_compressed_stack_and_of_its_mask_takes_little_memory(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.ones((200, 700, 700), np.uint8), compression="zlib")
    tracemalloc.start()
    assert pores_of(tmp_path / "a.tif", crop="all,0:8,0:8", mask=tmp_path / "a.tif").shape == (200, 8, 8)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.4 * 200 * 700**2


def test_an_arrays_colours_and_probabilities_are_no_slices():
    assert np.array_equal(pores_of(np.dstack([RGB, np.full_like(GREY, 255)])), PLANE)
    classes = np.dstack([0.3 + 0.5 * PLANE, 0.7 - 0.5 * PLANE])
    with pytest.raises(ReadError, match="--channel"):
        pores_of(classes, above=0.5)
    assert np.array_equal(pores_of(classes, above=0.5, channel=0), PLANE)
    assert np.array_equal(pores_of(np.dstack([~PLANE, PLANE]), channel=1), PLANE)


@pytest.mark.parametrize("shape", [(96, 48, 48), (20, 30, 40), (24, 48, 96)])
def test_every_other_order_of_a_raw_files_axes_is_refused(shape, tmp_path):
    (pores := grains(shape, 2) > 0).tofile(tmp_path / "a.raw")
    assert np.array_equal(pores_of(tmp_path / "a.raw", shape=shape), pores)
    for wrong in set(permutations(shape)) - {shape}:
        with pytest.raises(ReadError, match="--shape {},{},{}".format(*shape)):
            pores_of(tmp_path / "a.raw", shape=wrong)


def test_slices_that_a_log_lists_and_slices_named_by_their_position(tmp_path):
    as_slices(tmp_path / "scan", "a_rec{:04d}.png")
    (tmp_path / "scan/a_rec.log").write_text("First Section=1\nLast Section=13\n")
    with pytest.raises(ReadError, match="1 to 13"):
        pores_of(tmp_path / "scan")
    assert np.array_equal(pores_of(tmp_path / "scan/a_rec[0-9]*.png"), VOLUME)
    for number, plane in enumerate(BYTES):
        Image.fromarray(plane).save(tmp_path / f"z_{number / 4:g}.png")
    assert np.array_equal(pores_of(tmp_path), VOLUME)


def test_an_image_in_a_closed_folder_is_not_said_to_be_missing(tmp_path):
    (tmp_path / "closed").mkdir()
    np.save(tmp_path / "closed/a.npy", BYTES)
    (tmp_path / "closed").chmod(0)
    # Root may enter any folder, unless it gives that up.
    user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    command = [*user, *PROGRAM, "permeability", tmp_path / "closed/a.npy"]
    result = subprocess.run(command, capture_output=True, text=True)
    (tmp_path / "closed").chmod(0o700)
    assert (result.returncode, "Permission denied" in result.stderr) == (2, True), result.stderr
