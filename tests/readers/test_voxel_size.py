import h5py
import nrrd
import numpy as np
import pytest
import SimpleITK
import tifffile
import xarray
import zarr
from images import specimen_of
from PIL import Image
from support import run, run_json

import scalebridge
from scalebridge.readers.errors import ReadError

PORES = (np.random.default_rng(0).random((8, 8, 8)) < 0.6).astype(np.uint8) * 255


def imagej(path, resolution=(10, 10), **metadata):
    tifffile.imwrite(path, PORES, imagej=True, resolution=resolution, metadata={"axes": "ZYX"} | metadata)
    return path


def ome(path, **metadata):
    tifffile.imwrite(path, PORES, ome=True, metadata={"axes": "ZYX"} | metadata)
    return path


def ome_zarr(path):
    group = zarr.open_group(path, mode="w", zarr_format=2)
    group.create_array("0", data=PORES[None, None])
    group.create_array("1", data=PORES[None, None, ::2, ::2, ::2])
    axes = [{"name": "t", "type": "time", "unit": "second"}, {"name": "c", "type": "channel"}]
    axes += [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    levels = [
        {"path": str(level), "coordinateTransformations": [{"type": "scale", "scale": [5, 1, 3 * size, size, size]}]}
        for level, size in enumerate((1, 2))
    ]
    overall = [{"type": "scale", "scale": [1, 1, 0.1, 0.1, 0.1]}]
    group.attrs["multiscales"] = [{"axes": axes, "datasets": levels, "coordinateTransformations": overall}]


def by_itk(path):
    image = SimpleITK.GetImageFromArray(PORES)
    image.SetSpacing((0.1, 0.1, 0.3))
    image.SetDirection((0, -1, 0, 1, 0, 0, 0, 0, 1))
    SimpleITK.WriteImage(image, path)


def hdf5(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("volume", data=PORES).attrs["element_size_um"] = np.float32([0.3, 0.1, 0.1])


FILES = {
    "imagej.tif": lambda path: imagej(path, spacing=0.3, unit="um"),
    "escaped.tif": lambda path: imagej(path, spacing=300, unit="\\u00B5m", zunit="nm"),
    "a.ome.tif": lambda path: ome(path, PhysicalSizeZ=0.3, PhysicalSizeY=0.1, PhysicalSizeX=0.1),
    "units.ome.tif": lambda path: ome(
        path, PhysicalSizeZ=3e-4, PhysicalSizeZUnit="mm", PhysicalSizeY=0.1, PhysicalSizeX=0.1
    ),
    "a.ome.zarr": ome_zarr,
    "a.h5": hdf5,
    "spacings.nrrd": lambda path: nrrd.write(
        str(path), PORES, {"spacings": [0.1, 0.1, 0.3], "units": ["microns"] * 3}, index_order="C"
    ),
    "micro.nrrd": lambda path: path.write_bytes(
        'NRRD0004\ntype: uchar\ndimension: 3\nsizes: 8 8 8\nspacings: 0.1 0.1 0.3\nunits: "µm" "µm" "µm"\n'
        "encoding: raw\n\n".encode()
        + PORES.tobytes()
    ),
    "no unit.nrrd": by_itk,
    "no unit.mhd": by_itk,
}


@pytest.mark.parametrize("name", FILES)
def test_the_files_voxel_size_is_used_unless_one_is_given(name, tmp_path):
    FILES[name](tmp_path / name)
    own, given = (scalebridge.permeability(tmp_path / name, voxel=voxel).summary() for voxel in (None, "2 nm"))
    assert np.diag(own["k"]) == pytest.approx([0.256, 0.152, 0.121], abs=5e-4)
    assert own["voxel"] == pytest.approx((0.3, 0.1, 0.1))
    assert (own["voxel_source"], own["voxel_unit"]) == ("file", None if "no unit" in name else "µm")
    assert np.diag(given["k"]) == pytest.approx([0.183, 0.218, 0.186], abs=5e-4)
    assert (given["voxel"], given["voxel_source"], given["voxel_unit"]) == ((2, 2, 2), "given", "nm")


def test_a_coarser_level_has_its_own_size(tmp_path):
    ome_zarr(tmp_path / "a.zarr")
    assert specimen_of(tmp_path / "a.zarr/1").edges == (0.6, 0.2, 0.2)


@pytest.mark.parametrize(
    "typed", ["3,1,1um", "3x1x1 µm", "3 × 1 × 1 microns", "3000nm, 1um, 1UM", [3, 1, "1μm"], "3e0;1.;1 micrometres"]
)
def test_spellings_of_one_size(typed):
    specimen = specimen_of(PORES, voxel=typed)
    assert (specimen.edges, specimen.unit) == ((3, 1, 1), "µm")


@pytest.mark.parametrize("typed", ["1,3um", "1 furlong", "3um,1,1", "-1", "", "1ms", 0, "1.2.3", [1, np.nan, 1]])
def test_a_size_that_is_none_is_refused(typed):
    with pytest.raises(scalebridge.InputError, match="voxel"):
        specimen_of(PORES, voxel=typed)


def test_a_file_without_the_slices_spacing(tmp_path):
    with pytest.raises(ReadError, match=r"--voxel DEPTH,0.1,0.1µm"):
        specimen_of(imagej(tmp_path / "one or unset.tif", unit="um"))
    assert specimen_of(imagej(tmp_path / "all one.tif", (1, 1), unit="um")).edges == (1, 1, 1)
    result = scalebridge.permeability(ome(tmp_path / "a.ome.tif", PhysicalSizeY=0.1, PhysicalSizeX=0.1))
    assert result.voxel == (0.1,) * 3
    assert "does not state the slices' spacing" in result.summary()["notes"][0]


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.bmp"])
def test_dots_per_inch_give_only_a_ratio(name, tmp_path):
    for dpi, edges in {(300, 300): (1, 1), (200, 100): (2, 1)}.items():
        Image.fromarray(PORES[0]).save(tmp_path / name, dpi=dpi)
        specimen = specimen_of(tmp_path / name)
        assert (specimen.edges, specimen.unit) == (pytest.approx(edges, rel=1e-3), None)


def test_every_output_says_what_was_read(tmp_path):
    arguments = "permeability", imagej(tmp_path / "a.tif", spacing=0.3, unit="um"), "--crop", "0:6,all,all"
    line = "Read 8 × 8 × 8; voxel size 0.3 × 0.1 × 0.1 µm, from the file."
    assert line in run(*arguments, "--out", tmp_path / "out").stdout
    assert line in (tmp_path / "out/report.html").read_text()
    assert xarray.open_zarr(tmp_path / "out/fields.zarr").z.attrs["units"] == "µm"
    summary = run_json(*arguments)
    assert (summary["shape"], summary["shape_read"]) == ([6, 8, 8], [8, 8, 8])


def test_a_lattice_takes_a_true_cube_of_uneven_voxels(tmp_path):
    """Layers of equal thickness across each axis in turn: the same body, however it is sliced."""
    layers = np.broadcast_to((np.arange(24) // 6 % 2).astype(np.uint8)[:, None, None], (24, 24, 24))
    np.save(tmp_path / "cubic.npy", layers)
    np.save(tmp_path / "thick.npy", layers[::3])
    study = {"lattice.bars": 1000, "realisations": 1, "workers": 0, "image.window": 24}
    scalebridge.generate("concrete", tmp_path / "a", study | {"image.path": tmp_path / "cubic.npy"})
    scalebridge.generate(
        "concrete", tmp_path / "b", study | {"image.path": tmp_path / "thick.npy", "image.voxel": "3,1,1"}
    )
    first, second = (scalebridge.open_ensemble(tmp_path / name).energy.to_numpy() for name in "ab")
    assert second == pytest.approx(first, rel=1e-6)


@pytest.mark.parametrize("short", ['units: "um"', "kinds: domain domain"])
def test_an_nrrd_header_that_leaves_out_an_axis_is_refused(short, tmp_path):
    header = f"NRRD0004\ntype: uchar\ndimension: 3\nsizes: 2 2 2\nspacings: 1 2 3\n{short}\nencoding: ascii\n\n"
    (tmp_path / "a.nrrd").write_text(header + "0 1 1 1 1 1 1 1\n")
    with pytest.raises(scalebridge.InputError, match=f"3 axes, but its header lists `{short.partition(':')[0]}`"):
        scalebridge.permeability(tmp_path / "a.nrrd")
