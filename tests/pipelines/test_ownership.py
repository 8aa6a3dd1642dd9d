"""No command overwrites users' files or other results, outputs appear whole, and damage is repaired."""

import json
import resource
import shutil
import signal

import numpy as np
import pytest
import tifffile
import xarray
from matplotlib.figure import Figure
from support import ROOT, run, snapshot, stored

import scalebridge

PORES = np.random.default_rng(0).random((12, 12)) < 0.8
STUDY = {"size": 8, "obstacles.count": 2, "realisations": 12, "workers": 0, "budget": 1}
COMMANDS = {
    "upscale": lambda out: scalebridge.upscale("porous", out, STUDY),
    "calibrate": lambda out: scalebridge.calibrate(ROOT / "examples/cylinders.csv", out, by="mix"),
    "permeability": lambda out: scalebridge.permeability(PORES, out=out),
    "cell": lambda out: scalebridge.cell("porous", out, {"size": 8}, particles=100),
    "fe2": lambda out: scalebridge.fe2("fe2-graded", out, {"macro.elements": [1, 1], "resolution": 8, "workers": 0}),
}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A copy of a command's results."""
    root = tmp_path_factory.mktemp("finished")

    def copy(command, target):
        if not (root / command).exists():
            COMMANDS[command](root / command)
        return shutil.copytree(root / command, target)

    return copy


def outputs(folder):
    names = [path.relative_to(folder) for path in snapshot(folder)]
    return [name for name in names if name.name != "study.yaml" and ".zarr" not in str(name.parent)]


@pytest.mark.parametrize("command", COMMANDS)
def test_no_file_of_the_users_is_overwritten_before_or_after_a_first_run(command, finished, tmp_path):
    names = outputs(done := finished(command, tmp_path / "done"))
    assert len(names) >= 3
    for number, name in enumerate(names):
        fresh = tmp_path / f"fresh{number}"
        (fresh / name).parent.mkdir(parents=True)
        own = (done / name).read_bytes()
        for folder in (fresh, done):
            (folder / name).write_bytes(b"mine")
            before = snapshot(folder)
            with pytest.raises(scalebridge.InputError, match=f"{name}.*move it"):
                COMMANDS[command](folder)
            assert snapshot(folder) == before
        (done / name).write_bytes(own)
    (done / "figures/mine.png").write_bytes(b"mine")
    COMMANDS[command](done)
    assert (done / "figures/mine.png").read_bytes() == b"mine"


@pytest.mark.parametrize(
    ("command", "other"),
    [
        ("calibrate", lambda out: scalebridge.calibrate(ROOT / "examples/cylinders.csv", out)),
        ("calibrate", COMMANDS["upscale"]),
        ("upscale", COMMANDS["calibrate"]),
        ("calibrate", COMMANDS["permeability"]),
        ("permeability", lambda out: scalebridge.permeability(PORES.T, out=out)),
        ("permeability", lambda out: scalebridge.permeability(PORES, out=out, boundary="periodic")),
        ("cell", lambda out: scalebridge.cell("porous", out, {"size": 8}, particles=100, realisation=1)),
    ],
)
def test_results_of_other_input_are_kept(command, other, finished, tmp_path):
    before = snapshot(folder := finished(command, tmp_path / "done"))
    with pytest.raises(scalebridge.InputError, match=r"results of (an)?other"):
        other(folder)
    assert snapshot(folder) == before


def test_two_tables_of_one_name_get_a_folder_each(tmp_path):
    for month, moduli in {"jan": "30\n31\n33", "feb": "40\n41\n43"}.items():
        (tmp_path / month).mkdir()
        (tmp_path / month / "results.csv").write_text(f"E [GPa]\n{moduli}\n")
    said = [run("calibrate", f"{month}/results.csv", cwd=tmp_path).stdout for month in ("jan", "feb", "feb")]
    assert ["runs/results-2/report.html" in text for text in said] == [False, True, True]
    means = [scalebridge.load(folder).cases[0].population["E"].mean for folder in sorted(tmp_path.glob("runs/*"))]
    assert means == pytest.approx([31_333, 41_333], rel=0.01)


def test_a_study_file_keeps_its_comments(finished, tmp_path):
    own = tmp_path / "own/study.yaml"
    own.parent.mkdir()
    own.write_text("kind: porous  # the third trial\nsize: 8\nworkers: 0\nrealisations: 3\n")
    edited = finished("upscale", tmp_path / "done") / "study.yaml"
    edited.write_text("# for the paper\n" + edited.read_text())
    for path in (own, edited):
        text = path.read_text()
        for count in (13, 14):
            scalebridge.generate(path, path.parent, {"realisations": count})
        assert path.read_text() == text
        assert sorted(each.name for each in path.parent.glob("*.yaml")) == ["study-2.yaml", "study.yaml"]
        assert "realisations: 14" in path.with_name("study-2.yaml").read_text()


@pytest.fixture
def full_disk():
    """No file can grow past 10 kB."""
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)

    def attempt(work):
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
        try:
            with pytest.raises(scalebridge.RunFailed, match="too large"):
                work()
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    yield attempt
    signal.signal(signal.SIGXFSZ, handler)


def test_a_full_disk_leaves_no_part_of_an_output(finished, full_disk, tmp_path):
    before = snapshot(folder := finished("permeability", tmp_path / "done"))
    full_disk(lambda: COMMANDS["permeability"](folder))
    assert snapshot(folder) == before
    full_disk(lambda: COMMANDS["permeability"](tmp_path / "new"))
    assert not snapshot(tmp_path / "new")
    table = finished("calibrate", tmp_path / "table")
    full_disk(lambda: scalebridge.export(table, tmp_path / "draws.csv"))
    assert not [*tmp_path.glob("*draws*"), *tmp_path.rglob("*.partial")]


@pytest.mark.parametrize("damage", [b"", b'{"shape": [', None])
def test_any_one_damaged_description_is_repaired(damage, finished, tmp_path):
    folder = finished("upscale", tmp_path / "done")
    k = stored(folder, "k")
    for path in folder.glob("budget/**/zarr.json"):
        path.unlink() if damage is None else path.write_bytes(damage)
    for path in sorted(folder.glob("ensemble.zarr/**/zarr.json")):
        path.unlink() if damage is None else path.write_bytes(damage)
        assert scalebridge.generate("porous", folder, STUDY).state == "complete"
        path.unlink() if damage is None else path.write_bytes(damage)
        assert np.array_equal(scalebridge.open_ensemble(folder).k, k)
    for name in ("posterior.json", "summary.json"):
        (folder / name).write_bytes(damage or b"")
    assert COMMANDS["upscale"](folder).run.solved == 0
    assert np.array_equal(xarray.open_zarr(folder / "ensemble.zarr").k, k)


def test_a_run_follows_its_scan_as_read_and_not_the_file(tmp_path):
    volume = (np.random.default_rng(0).random((10, 10, 10)) < 0.7).astype(np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", volume)
    volume.tofile(tmp_path / "a.raw")
    (tmp_path / "a.mhd").write_text("NDims = 3\nDimSize = 10 10 10\nElementType = MET_UCHAR\nElementDataFile = a.raw\n")
    study = {"windows": 5, "realisations": 2, "workers": 0}
    for image in ({"path": tmp_path / "a.mhd"}, {"path": tmp_path / "a.tif", "pore": 1, "crop": "all,all,0:10"}):
        scalebridge.generate("porous", tmp_path / "run", study | {"image": image})
    (1 - volume).tofile(tmp_path / "a.raw")
    with pytest.raises(scalebridge.InputError, match="image has changed"):
        scalebridge.generate("porous", tmp_path / "run", study | {"image": tmp_path / "a.mhd"})


def test_a_run_of_version_1_that_missed_the_voxel_size_is_not_extended_with_it(tmp_path):
    volume = (np.random.default_rng(0).random((10, 10, 10)) < 0.7).astype(np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", volume, imagej=True, metadata={"axes": "ZYX", "spacing": 3, "unit": "um"})
    study = {"image.path": tmp_path / "a.tif", "windows": 5, "realisations": 2, "workers": 0}
    scalebridge.generate("porous", tmp_path / "run", study | {"image.voxel": 1})
    root = tmp_path / "run/ensemble.zarr/zarr.json"
    description = json.loads(root.read_text())
    del description["attributes"]["scan"]
    description["attributes"]["identity"]["image"]["voxel"] = None
    root.write_text(json.dumps(description))
    with pytest.raises(scalebridge.InputError, match="another reading"):
        scalebridge.generate("porous", tmp_path / "run", study | {"realisations": 3})
    assert (
        scalebridge.generate("porous", tmp_path / "run", study | {"realisations": 3, "image.voxel": 1}).realisations
        == 3
    )


def test_a_copy_without_its_record_is_told_from_the_users_files(finished, tmp_path):
    for command in ("upscale", "calibrate"):
        folder = finished(command, tmp_path / command)
        (folder / ".results.json").unlink()
        (folder / "figures/flow.png").write_bytes(b"mine")
        ours = (folder / "figures/energies.png").read_bytes()
        Figure().savefig(folder / "figures/energies.png")
        with pytest.raises(scalebridge.InputError, match=r"energies\.png"):
            scalebridge.report(folder)
        (folder / "figures/energies.png").write_bytes(ours)
        scalebridge.report(folder)
        assert (folder / "figures/flow.png").read_bytes() == b"mine"


def test_what_the_user_adds_to_a_store_of_fields_or_to_a_summary_is_kept(finished, tmp_path):
    for folder in (finished("permeability", tmp_path / "done"), tmp_path / "fresh"):
        (folder / "fields.zarr").mkdir(parents=True, exist_ok=True)
        (folder / "fields.zarr/notes.txt").write_text("mine")
        with pytest.raises(scalebridge.InputError, match=r"fields\.zarr"):
            COMMANDS["permeability"](folder)
    summary = finished("calibrate", tmp_path / "table") / "summary.json"
    summary.write_text(summary.read_text() + "\n// checked")
    with pytest.raises(scalebridge.InputError, match="edited"):
        scalebridge.report(summary.parent)


def test_results_outlast_their_deleted_store(finished, tmp_path):
    shutil.rmtree((folder := finished("upscale", tmp_path / "done")) / "ensemble.zarr")
    with pytest.raises(scalebridge.InputError, match="other input"):
        scalebridge.upscale("porous", folder, STUDY | {"seed": 1})
    assert COMMANDS["upscale"](folder).run.solved == 12
