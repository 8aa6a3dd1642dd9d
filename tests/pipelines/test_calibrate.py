import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import ROOT, reference_data, run, run_json

import scalebridge
from scalebridge.surrogates.population import intervals


def calibrated(tmp_path, columns, **options):
    pd.DataFrame(columns).to_csv(tmp_path / "table.csv", index=False)
    return scalebridge.calibrate(tmp_path / "table.csv", **options)


@pytest.mark.parametrize("count", [3, 30, 1000])
def test_the_intervals_cover_ninety_percent_in_simulation(count, tmp_path):
    logs = 0.08 * np.random.default_rng(count).standard_normal((4000, count))
    centres, stds = logs.mean(axis=1), logs.std(axis=1, ddof=1)
    # The pipeline gives these offsets in units of each sample's own spread, which makes 4,000 tables affordable.
    unit = intervals(count, 1.0)
    result = calibrated(
        tmp_path, {"E [GPa]": 30 * np.exp(logs[:8].ravel()), "mix": np.arange(8).repeat(count)}, by="mix"
    )
    for case, centre, std in zip(result.cases, centres, stds, strict=False):
        found = case.population["E"]
        # A large table's are read off its specimens, with no shape assumed, and so scatter about the formulas.
        slack = 2 if count >= 50 else 1
        assert np.log(found.characteristic / 30_000) == pytest.approx(
            centre - unit.next_specimen * std, abs=0.1 * slack * std
        )
        assert np.ptp(np.log(found.mean_interval)) == pytest.approx(2 * unit.mean * std, rel=0.01)
        assert np.divide(found.std_interval, found.std) == pytest.approx(unit.scatter, rel=0.01 * slack)

    mean = np.abs(centres + stds**2 / 2 - 0.08**2 / 2) < unit.mean * stds
    scatter = (unit.scatter[0] * stds < 0.08) & (unit.scatter[1] * stds > 0.08)
    following = np.diff(stats.norm.cdf((centres + np.outer([-1, 1], unit.next_specimen * stds)) / 0.08), axis=0)
    assert [mean.mean(), scatter.mean(), following.mean()] == pytest.approx([0.9] * 3, abs=0.02)
    assert unit.mean == pytest.approx(stats.t.ppf(0.95, count - 1) / count**0.5, rel=1e-3)


def test_every_form_of_table_gives_the_same_moduli(tmp_path):
    bulk, shear = np.array([[16_000], [12_000]]) * np.random.default_rng(0).lognormal(0, 0.05, (2, 80))
    young, poisson = 9 * bulk * shear / (3 * bulk + shear), (3 * bulk - 2 * shear) / (6 * bulk + 2 * shear)
    for columns in (
        {"K [MPa]": bulk, "G [GPa]": shear / 1000},
        {"E [MPa]": young, "nu": poisson},
        {"E [MPa]": young, "G [MPa]": shear},
        {"hydrostatic [J]": 0.0405 * bulk, "shear [N mm]": 13.5 * shear},
        {"uniaxial [Nmm]": 4.5 * bulk + 6 * shear, "shear [Nmm]": 13.5 * shear},
    ):
        population = calibrated(tmp_path, columns).cases[0].population
        for name, known in {"K": bulk, "G": shear, "E": young, "nu": poisson}.items():
            assert population[name].mean == pytest.approx(known.mean(), abs=0.05 * known.std())
            assert population[name].std == pytest.approx(known.std(ddof=1), rel=0.05)


def test_measurement_noise_is_taken_out_of_the_scatter_but_not_out_of_the_uncertainty(tmp_path):
    rng = np.random.default_rng(0)
    columns = {"E [GPa]": 30 * rng.lognormal(0, 0.03, 3000) * rng.lognormal(0, 0.04, 3000)}
    raw, net, drowned = (
        calibrated(tmp_path, columns, noise=noise).cases[0].population["E"] for noise in (0, 0.04, 0.2)
    )
    assert (raw.std, net.std) == pytest.approx((1500, 900), rel=0.08)
    assert net.std_interval[0] < 900 < net.std_interval[1]
    assert net.mean_interval == pytest.approx(raw.mean_interval, rel=1e-3)
    assert drowned.std < 1
    assert np.ptp(drowned.mean_interval) == pytest.approx(4 * np.ptp(raw.mean_interval), rel=0.1)


def test_a_scatter_that_hides_in_the_noise_is_not_called_zero(tmp_path):
    logs = np.random.default_rng(0).standard_normal(60)
    case = calibrated(tmp_path, {"E [GPa]": 30 * np.exp(0.048 * logs / logs.std(ddof=1))}, noise=0.05).cases[0]
    found = case.population["E"]
    assert 2 * found.std_interval[0] < found.std < found.std_interval[1] / 1.5
    assert case.check.verdict == "unknown"
    assert any("noise explains most" in note for note in case.notes)


def test_a_column_of_groups_called_g_is_no_shear_modulus(tmp_path):
    assert len(calibrated(tmp_path, {"E [GPa]": [30, 31, 40, 41], "g": list("aabb")}, by="g").cases) == 2


@pytest.mark.parametrize("values", [[30], [30, 30, 30], [30, 31]])
def test_the_smallest_tables_give_valid_results(values, tmp_path):
    summary = calibrated(tmp_path, {"E [GPa]": values, "nu": 0.2}, out=tmp_path / "out").summary()
    assert summary["groups"][0]["posterior"]["G"]["mean"] == pytest.approx(1000 * np.mean(values) / 2.4, rel=1e-3)
    assert "nan" not in (tmp_path / "out/summary.json").read_text().lower()


def test_one_load_case_identifies_one_modulus(tmp_path):
    case = calibrated(tmp_path, {"shear [J]": [30, 31, 33]}).cases[0]
    assert list(case.population) == ["G"]
    assert any("Not identified" in note and note.endswith("K.") for note in case.notes)


def test_measured_concrete(tmp_path):
    path = reference_data("concrete-modulus.csv")
    groups = run_json("calibrate", path, "--by", "mix", "--out", tmp_path)["groups"]
    for group, (mix, values) in zip(groups, pd.read_csv(path).groupby("mix")["E [MPa]"], strict=True):
        assert (group["group"], group["n"], list(group["posterior"])) == (mix, 3, ["E"])
        assert [group["posterior"]["E"][key] for key in ("mean", "std")] == pytest.approx(
            [values.mean(), values.std()], rel=0.01
        )
        # For three specimens, t(0.95; 2) √(1 + 1/3) = 3.37.
        logs = np.log(values)
        assert group["posterior"]["E"]["characteristic"] == pytest.approx(
            np.exp(logs.mean() - 3.37 * logs.std()), rel=1e-4
        )
    assert "K and G are not identified" in " ".join(groups[0]["notes"])


def test_group_names_stay_text_everywhere(tmp_path):
    text = (ROOT / "examples/cylinders.csv").read_text().replace("\nA,", "\n=1+$x^$[b]<i>,")
    (tmp_path / "t.csv").write_text(text)
    printed = run("calibrate", tmp_path / "t.csv", "--by", "mix", "--out", tmp_path / "out").stdout
    assert "=1+$x^$[b]<i>" in printed
    assert "With 3 specimens the simple model" in printed
    assert "<i>" not in (tmp_path / "out/report.html").read_text()
    assert (tmp_path / "out/posterior.csv").read_text().splitlines()[1].startswith("'=1+")


def test_any_quantity_keeps_its_name_and_unit_from_table_to_export(tmp_path):
    strengths = {"C30": [38.2, 41.5, 39.0, 40.6], "C50": [58.1, 61.9, 57.4], "trial": [44.0]}
    rows = [f"{mix};{place + 1};{value}" for mix, values in strengths.items() for place, value in enumerate(values)]
    (tmp_path / "t.csv").write_text("\n".join(["mix;no;Festigkeit [N/mm²]", *rows]), "utf-8")
    command = "calibrate", tmp_path / "t.csv", "--column", "festigkeit", "--by", "mix", "--out", tmp_path / "out"
    printed = run(*command).stdout
    assert (printed.count("Festigkeit [N/mm²]"), "MPa" in printed, "Poisson" in printed) == (3, False, False)
    page = (tmp_path / "out/report.html").read_text("utf-8").partition("<body>")[2]
    assert ("Festigkeit [N/mm²]" in page, " MPa" in page) == (True, False)

    result = scalebridge.load(tmp_path / "out")
    summary, logs = result.summary()["groups"][0], np.log(strengths["C30"])
    assert summary["units"] == {"Festigkeit": "N/mm²"}
    assert summary["posterior"]["Festigkeit"]["characteristic"] == pytest.approx(
        np.exp(logs.mean() - stats.t.ppf(0.95, 3) * logs.std(ddof=1) * 1.25**0.5), rel=1e-4
    )
    assert list(result.sample(5)) == ["group", "Festigkeit"]
    draws = pd.read_csv(scalebridge.export(tmp_path / "out", tmp_path / "draws.csv"))
    assert draws.groupby("group")["Festigkeit [N/mm²]"].mean().tolist() == pytest.approx([39.83, 59.13, 44], rel=2e-3)


@pytest.mark.parametrize(("heading", "centre", "spread"), [("k [m²]", 1e-17, 2.0), ("cycles", 1e6, 0.5), ("G", 8, 0.1)])
def test_a_quantity_of_any_size_and_scatter(heading, centre, spread, tmp_path):
    values = centre * np.random.default_rng(0).lognormal(0, spread, 30)
    case = calibrated(tmp_path, {heading: values}, column=heading, noise=0.002).cases[0]
    (found,), logs = case.population.values(), np.log(values)
    assert found.mean == pytest.approx(values.mean(), rel=0.05, abs=0)
    expected = np.exp(logs.mean() - stats.t.ppf(0.95, 29) * logs.std(ddof=1) * (31 / 30) ** 0.5)
    assert found.characteristic == pytest.approx(expected, rel=2e-3, abs=0)
    assert not any("identified" in note for note in case.notes)


def test_the_options_that_a_refusal_names_settle_it(tmp_path):
    columns = {"E [GPa]": [37.4, 37.6, 38.6, 37.9]}
    with pytest.raises(ValueError, match=r"--set summary_rows=5;.* --set specimen_rows=5"):
        calibrated(tmp_path, columns)
    for setting, count in {
        "summary_rows=5": 3,
        "summary_rows=4,5": 2,
        "specimen_rows=5": 4,
        "specimen_rows=all": 4,
    }.items():
        assert calibrated(tmp_path, columns, overrides=[setting]).cases[0].realisations == count
    with pytest.raises(ValueError, match="`edge` describes a test of energies"):
        calibrated(tmp_path, columns, overrides=["specimen_rows=5", "edge=150"])


def test_nines_are_a_code_in_any_unit(tmp_path):
    case = calibrated(tmp_path, {"E [ksi]": [4510, 4620, 99999, 4480]}).cases[0]
    assert (case.realisations, [each.number for each in case.irregular.outliers]) == (3, [4])
