"""What users stored with a release opens, samples, reports and extends. `pin.py` wrote the archives."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray
from support import RELEASES, require_module, snapshot

import scalebridge


def record_of(archive):
    with tarfile.open(archive) as tar:
        return json.load(tar.extractfile("./record.json"))


RECORDS = {archive: record_of(archive) for archive in RELEASES}


def each(part):
    pairs = [(archive, name) for archive, record in RECORDS.items() for name in record[part]]
    return pytest.mark.parametrize(("release", "name"), pairs, indirect=["release"], ids=lambda value: Path(value).name)


every_release = pytest.mark.parametrize("release", RELEASES, indirect=True, ids=lambda archive: archive.name)


@pytest.fixture
def release(request, tmp_path, monkeypatch):
    with tarfile.open(request.param) as tar:
        tar.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return RECORDS[request.param]


def assert_holds(now, then):
    """Later releases may add keys."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_holds(now[key], value)
    elif isinstance(then, list):
        for new, old in zip(now, then, strict=True):
            assert_holds(new, old)
    else:
        assert now == then


@each("draws")
def test_a_posterior_opens_whole_and_gives_the_same_draws(release, name):
    folder = Path("stored", name)
    summary = json.loads((folder / "summary.json").read_text())
    posterior = snapshot(folder, "posterior.json")
    pd.testing.assert_frame_equal(
        scalebridge.load(folder).sample(20, seed=3), pd.DataFrame(release["draws"][name]), rtol=1e-9
    )
    assert "data:image/png" in Path(scalebridge.report(folder)).read_text()
    assert_holds(json.loads((folder / "summary.json").read_text()), summary)
    assert len(pd.read_csv(scalebridge.export(folder, "draws.csv", samples=7))) % 7 == 0
    assert snapshot(folder, "posterior.json") == posterior


@each("runs")
def test_a_run_extends_with_the_realisations_of_a_fresh_one(release, name):
    command, study, overrides = release["runs"][name]
    folder, overrides = Path("stored", name), overrides | {"workers": 0, "budget": 1}
    before = scalebridge.open_ensemble(folder).load()
    count = before.sizes["realisation"]
    assert scalebridge.status(folder).state == "complete"
    if command != "fe2":
        overrides["realisations"] = count + 3
    result = getattr(scalebridge, command)(study, folder, overrides)
    after = scalebridge.open_ensemble(folder).load()
    xarray.testing.assert_equal(after.isel(realisation=slice(count)), before)
    if command == "upscale":
        assert (result.run.solved, result.run.reused) == (3 * len(result.cases), count * len(result.cases))
        assert scalebridge.load(folder).summary() == result.summary()
    overrides |= {"faces": "pixels"} if study == "porous" else {}
    (scalebridge.fe2 if command == "fe2" else scalebridge.generate)(study, "fresh", overrides)
    # A stiffness of 9,000 has entries near zero.
    near_zero = 1e-3 if "flux" in after else 1e-2 if "stiffness" in after else 0
    xarray.testing.assert_allclose(after, scalebridge.open_ensemble("fresh"), rtol=1e-5, atol=near_zero)


@every_release
def test_study_files_with_keys_that_their_studies_do_not_use_still_resume(release):
    scalebridge.fe2("stored/fe2/study.yaml", "stored/fe2", {"budget": 0})
    here = {"fine.folder": "examples/rod", "coarse.folder": "examples/rod"}
    assert scalebridge.upscale("stored/custom/study.yaml", "stored/custom", here).run.solved == 0
    scan = {"image.path": "examples/fibres.tif", "budget": 0}
    assert scalebridge.upscale("stored/windows/study.yaml", "stored/windows", scan).run.solved == 0


@every_release
def test_a_runs_own_study_file_resumes_it_and_another_study_does_not(release):
    assert scalebridge.upscale("stored/concrete/study.yaml", "stored/concrete").run.solved == 0
    with pytest.raises(scalebridge.InputError, match=r"different study \(fraction was 0.25, now 0.2\)"):
        scalebridge.upscale("stored/concrete/study.yaml", "stored/concrete", {"fraction": 0.2})


@every_release
def test_the_bars_moduli_of_a_stored_truss_are_found_under_their_new_key(release):
    for path in (Path("stored/concrete/study.yaml"), Path("stored/concrete/ensemble.zarr/zarr.json")):
        path.write_text(path.read_text().replace("70000", "65000"))
    with pytest.raises(scalebridge.InputError, match=r"bar_modulus\.inclusion was 65000"):
        scalebridge.generate("stored/concrete/study.yaml", "stored/concrete", {"bar_modulus.inclusion": 70_000})
    assert scalebridge.generate("stored/concrete/study.yaml", "stored/concrete").state == "complete"
    assert "bar_modulus" in Path("stored/concrete/study.yaml").read_text()


@every_release
def test_a_small_table_calibrates_to_what_it_did(release):
    then = scalebridge.load("stored/table")
    now = scalebridge.calibrate("examples/cylinders.csv", "stored/table", by="mix", noise=0.01)
    for old, new in zip(then.cases, now.cases, strict=True):
        for name, was in old.population.items():
            found = new.population[name]
            assert [found.mean, *found.mean_interval, *found.next_specimen_interval] == pytest.approx(
                [was.mean, *was.mean_interval, *was.next_specimen_interval],
                abs=0.03 * np.ptp(was.next_specimen_interval),
            )
            assert found.std_interval == pytest.approx(was.std_interval, rel=0.02)
            # Three specimens leave room for scatter within the noise, which 0.1.0 took to be none.
            assert found.std == pytest.approx(was.std, rel=0.02) or was.std < found.std < was.std_interval[1] / 2


@every_release
def test_results_of_a_release_are_not_replaced_by_those_of_other_input(release):
    before = snapshot("stored")
    Path("cylinders.csv").write_text(Path("examples/cylinders.csv").read_text().replace("33", "34", 1))
    with pytest.raises(scalebridge.InputError, match="other input"):
        scalebridge.calibrate("cylinders.csv", "stored/table", by="mix", noise=0.01)
    with pytest.raises(scalebridge.InputError, match="other input"):
        scalebridge.permeability("examples/discs.png", boundary="periodic", pore=0, out="stored/fields")
    assert snapshot("stored") == before


@every_release
def test_fields_open_and_are_todays(release):
    then = xarray.open_zarr("stored/fields/fields.zarr").load()
    scalebridge.permeability("examples/discs.png", boundary="periodic", out="stored/fields")
    now = xarray.open_zarr("stored/fields/fields.zarr").load()
    # A periodic pressure is known up to a constant.
    now["pressure"] += (then.pressure - now.pressure).median(["y", "x"])
    xarray.testing.assert_allclose(now, then, atol=1e-2)


@every_release
def test_a_model_predicts_and_is_not_trained_again(release):
    require_module("torch")
    prediction = scalebridge.predict("examples/discs.png", model="stored/comparison/models/small").summary()
    for key in ("k", "lower", "upper", "network_gap"):
        assert np.array(prediction[key]) == pytest.approx(np.array(release["prediction"][key]), rel=1e-4)

    weights, data = snapshot("stored/comparison", "*.safetensors"), sorted(Path("stored/comparison/data").iterdir())
    scalebridge.compare(release["comparison"], "stored/comparison")
    assert snapshot("stored/comparison", "*.safetensors") == weights
    assert sorted(Path("stored/comparison/data").iterdir()) == data
    with pytest.raises(scalebridge.InputError, match="different model"):
        scalebridge.compare(release["comparison"], "stored/comparison", {"data.seed": 1})
