"""The 5 % value of a table, whatever its shape."""

import numpy as np
import pandas as pd
import pytest
import shapes
from scipy import stats

import scalebridge
from scalebridge.surrogates.population import describe
from scalebridge.surrogates.quantities import POSITIVE

TABLES = [
    shapes.log_normal,
    shapes.two_peaks,
    shapes.three_clusters,
    shapes.heavy_tails,
    shapes.defective,
    shapes.hard_edge,
]


def calibrated(tmp_path, columns, **options):
    pd.DataFrame(columns).to_csv(tmp_path / "table.csv", index=False)
    return scalebridge.calibrate(tmp_path / "table.csv", **options)


def in_gpa(tmp_path, values, **options):
    return calibrated(tmp_path, {"E [GPa]": values}, **options).cases[0]


@pytest.mark.parametrize("shape", TABLES)
def test_one_specimen_in_twenty_falls_below_it(shape, tmp_path):
    rng = np.random.default_rng(0)
    tables, population = shape(rng, 300 * 250).reshape(300, 250), np.sort(shape(rng, 1_000_000))
    found = [describe("", POSITIVE, logs, logs, 0) for logs in np.log(tables)]
    below = population.searchsorted([each.characteristic for each in found]) / len(population)
    assert 0.04 < below.mean() < 0.06
    assert (below < 0.11).mean() >= 0.99
    if shape is not shapes.heavy_tails:  # whose mean is infinite
        for truth, key in ((population.mean(), "mean_interval"), (population.std(), "std_interval")):
            assert np.mean([np.searchsorted(getattr(each, key), truth) == 1 for each in found]) == pytest.approx(
                0.9, abs=0.06
            )

    # The whole command gives just those values, which is what makes 300 tables affordable.
    result = calibrated(tmp_path, {"E [GPa]": tables[:5].ravel(), "table": np.arange(5).repeat(250)}, by="table")
    assert [case.population["E"].characteristic / 1000 for case in result.cases] == pytest.approx(
        [each.characteristic for each in found[:5]]
    )


def test_two_mixes(tmp_path):
    rng = np.random.default_rng(0)
    for _ in range(2):
        rng.random(120), rng.normal(size=120)
    values = (np.where(rng.random(120) < 0.5, 30, 40) * rng.lognormal(0, 0.03, 120)).round(2)
    case = in_gpa(tmp_path, values)
    assert (1000 * values < case.population["E"].characteristic).mean() == pytest.approx(0.05, abs=0.01)
    assert case.check.passed


def test_three_clusters(tmp_path):
    rng = np.random.default_rng(1)
    rng.random(60), rng.normal(size=60)
    values = shapes.three_clusters(rng, 60).round(2)
    assert in_gpa(tmp_path, values).population["E"].mean == pytest.approx(1000 * values.mean(), rel=0.01)


def test_heavy_tails(tmp_path):
    values = shapes.heavy_tails(np.random.default_rng(1), 500).round(2)
    assert in_gpa(tmp_path, values).population["E"].characteristic == pytest.approx(24_840, rel=0.003)


def test_poissons_ratio_stays_within_its_bounds_and_keeps_its_shape(tmp_path):
    rng = np.random.default_rng(0)
    poisson = np.r_[shapes.nearly_incompressible(rng, 200), rng.uniform(-0.99, -0.8, 100)]
    case = calibrated(tmp_path, {"E [GPa]": shapes.two_peaks(rng, 300), "nu": poisson}).cases[0]
    bulk, shear = case.posterior.sample(100_000, seed=0).to_numpy().T
    drawn = (3 * bulk - 2 * shear) / (6 * bulk + 2 * shear)
    assert -1 < drawn.min() < drawn.max() < 0.5
    assert stats.ks_2samp(drawn, poisson).statistic < 0.02
    assert case.population["nu"].characteristic == pytest.approx(np.quantile(poisson, 0.05), abs=0.003)


def test_a_small_table_keeps_the_formula_unless_its_data_contradict_it(tmp_path):
    rng = np.random.default_rng(0)
    for shape, contradicts in ((shapes.log_normal, False), (shapes.two_peaks, True), (shapes.three_clusters, True)):
        values = shape(rng, 30)
        case, logs = in_gpa(tmp_path, values), np.log(1000 * values)
        formula = np.exp(logs.mean() - stats.t.ppf(0.95, 29) * logs.std(ddof=1) * (1 + 1 / 30) ** 0.5)
        # Rank 0.05 (30 + 1) lies between the two smallest.
        ranked = np.exp(np.sort(logs)[:2] @ [0.45, 0.55])
        assert case.population["E"].characteristic == pytest.approx(ranked if contradicts else formula, rel=1e-4)
        assert case.population["E"].mean == pytest.approx(1000 * values.mean(), rel=0.01)
        assert any("contradict a log-normal" in note for note in case.notes) == contradicts


def test_one_weak_specimen_in_ten_is_not_below_the_five_percent_value(tmp_path):
    case = in_gpa(tmp_path, np.array([30.2, 29.7, 30.5, 21.0, 29.9, 30.8, 29.4, 30.1, 30.6, 29.5]))
    assert case.population["E"].characteristic == pytest.approx(21_000)


@pytest.mark.parametrize("noise", [0, 0.01])
def test_row_order_changes_nothing(noise, tmp_path):
    rng = np.random.default_rng(0)
    mixes = np.repeat(["mix 10", "Mix 2", "mix 2", "c"], [140, 30, 30, 7])
    table = pd.DataFrame({"mix": mixes, "E [GPa]": shapes.hard_edge(rng, 207), "nu": rng.normal(0.2, 0.01, 207)}).round(
        3
    )
    first, second = (
        calibrated(tmp_path, rows, by="mix", noise=noise) for rows in (table, table.sample(frac=1, random_state=1))
    )
    assert [case.label for case in first.cases] == ["c", "Mix 2", "mix 10"]
    assert first.summary() == second.summary()
    assert first.sample(50, seed=1).equals(second.sample(50, seed=1))


@pytest.mark.parametrize("count", [6, 200])
@pytest.mark.parametrize("noise", [0, 0.01])
def test_a_slip_and_a_code_are_named_by_their_rows(count, noise, tmp_path):
    values = 30 * np.random.default_rng(0).lognormal(0, 0.03, count)
    values[1], values[4] = 9999, 3.125
    case = in_gpa(tmp_path, values, noise=noise)
    assert case.realisations == count - 1
    assert "Left out as a code for no result: row 3 (E = 9.999e+06)." in case.notes
    assert "Far from the others, and kept: row 6 (E = 3125)." in case.notes


def test_a_weak_specimen_with_nines_is_no_code(tmp_path):
    case = calibrated(tmp_path, {"E [MPa]": [9990, 10400, 10520, 10610, 10700]}).cases[0]
    assert case.realisations == 5
    assert case.population["E"].characteristic < 9990
