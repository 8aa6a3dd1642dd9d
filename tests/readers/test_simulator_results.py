import math
from collections import namedtuple
from dataclasses import make_dataclass
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from scalebridge.readers.errors import ReadError
from scalebridge.readers.printed import READ_BYTES, read_printed
from scalebridge.readers.returned import read_returned

BACKWARDS = {"b": 5.0, "c": 1.0, "a": 10.0}


@pytest.fixture
def read(tmp_path):
    def read(text, *names):
        (tmp_path / "output").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_printed(tmp_path / "output", names or ["a"])

    return read


@pytest.mark.parametrize(
    ("written", "value"),
    {
        "1.2345-101": 1.2345e-101,
        "-0.12345+101": -0.12345e101,
        "1.5D+03": 1500,
        "1.5q-2": 0.015,
        ".5": 0.5,
        "5.": 5,
        "+3": 3,
        '\xa0"1.5"': 1.5,
        "−2.5e−1": -0.25,
        "-Infinity": -math.inf,
        "1.5.": 1.5,
        "1.5,": 1.5,
        "1.5; done": 1.5,
        "1.5, 20 iterations": 1.5,
        "1.5 MPa": 1.5,
        "1.5MPa": 1.5,
        "1.5e3N/mm^2": 1500,
        "1.5 N/mm2": 1.5,
        "1.5 1/s": 1.5,
        "1.5 /s": 1.5,
        "1.5eV": 1.5,
        "1.5 W/(m·K)": 1.5,
        "1.5 [MPa]": 1.5,
        "1.5 furlongs": 1.5,
        "15%": 15,
        "20°C": 20,
        "1.5 ± 0.1": 1.5,
        "1.5 +/- 0.1": 1.5,
        "1.5 (after 20 steps)": 1.5,
        "1.5 E1 = 3": 1.5,
        "\x1b[32m1.5\x1b[0m": 1.5,
    }.items(),
)
def test_a_number_is_read_whole(read, written, value):
    assert read(f"a = 0\na = {written}\n") == [value]


@pytest.mark.parametrize(
    "written",
    [
        *["********", "12 345.6", "12\u202f345.6", "12'345.6", "12_345", "3/4", "3 / 4", "1 1/2"],
        *["1,5", "1,234.5", "1.234,5", "1.2.3", "1.5e", "1.5E+", "1.5 E+03", "1.5 x 10^3"],
        *["1.5×10³", "1.5*10**3", "10^3", "10³", "2*1.5", "2 * pi", "0x1A", "1.5k"],
        *["2j", "1+2j", "1.5(3)e-5", "12:30", "2027-01-02", "1.5-2.5", "1.5-100", "1.5 2.5"],
        *["1.5\t2.5", "1.5, 2.5 mm", "1.2345-1.2345", "1.23451.2345", "[1.5]", "3 million", "information", ""],
    ],
)
def test_or_not_at_all(read, written):
    with pytest.raises(ReadError, match="`a` is given as"):
        read(f"a = 0\na = {written}\n")


@pytest.mark.parametrize(
    "text",
    [
        "energy = 10\nkinetic energy = 0.01",
        "energy = 10\nkinetic_energy = 1\nd/energy = 2\nold.energy = 3\nx - energy = 4\nenergy2 = 5\nΔenergy = 6",
        "energy = 10\nEnergy = 0.01\n(kinetic) energy = 1\ntime = 1 kinetic energy = 2\nkinetic   energy = 3",
        "energy = 10\n=== kinetic energy = 1 ===\nphase 2 energy = 2",
        "energy = 1\n2027-01-02T12:00:01Z energy = 10",
        "energy = 1\nstep 5: energy = 10",
        "energy = 1\nstep 5 energy = 10",
        "energy = 1\n12:00:01,123 - INFO - energy = 10",
        "energy = 1\n[rank 0] energy=10,time=3",
        "energy = 1\ntime = 3 s energy = 10 J",
        "energy = 1\rstatus=ok energy=10",
        "\ufeff * energy: 10\r\n",
        " &RESULTS\n ENERGY=  10.000000     ,\n /\n",
        '{"energy": 10, "errors": {"energy": 0.01}, "note": "energy = 3 }"}',
        'starting\n{\n  "energy": 10,\n  "errors": {\n    "energy": 0.01\n  }\n}\ndone',
        '{"energy": 1}\n{"energy": 10}\n{"errors": {"energy": 0.01}}',
        "{'energy': 10, 'errors': {'energy': 0.01}}",
        '{"results": {"energy": 10}}',
        '{"steps": [{"energy": 1}, {"energy": 10}]}',
        '{"energy": 1.0D+01, "time": .5,}',
        '{"energy": 1}\nenergy = 10',
        "energy = 10\n∆energy = 0.001\n∂energy = 3\n-energy = 3\n∆ energy = 2\nenergy (kinetic) = 1",
        "energy = 10\n# energy = 3\nWARNING: energy: 3 elements distorted",
        "Newton iteration 9: energy = 8\nNewton iteration 10: energy = 9\nenergy = 10",
        "sweep 9: residual = 1e-3, energy = 9\nsweep 10: residual = 0.5, energy = 10",
        "Step 1\n  energy = 9\nStep 2\n  energy = 10",
        "step 5: energy = 10.00001\nconverged: energy = 10",
        "energy: computing\nenergy [J] = 10",
    ],
)
def test_the_last_number_of_just_that_name_counts(read, text):
    assert read(text, "energy") == [10]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("energy = 10", "error(energy = 0.01)"),
        ("energy = 10", "std: energy = 0.01"),
        ("energy = ******", "std: energy = 0.01"),
        ("total: energy = 10", "kinetic: energy = 0.01"),
        ("step 1: energy = 10", "step 1: kinetic: energy = 0.01"),
        ("energy = 10", "Timings\n  energy: 3.2 s"),
        ("Results\n  energy = 10", "Timings\n-------\n  energy = 3.2 s"),
        ("energy = 3", "energy (J) = 10"),
        ('{"energy": 10}', "std: energy = 0.01"),
    ],
)
def test_forms_that_disagree_are_both_named(read, first, second):
    with pytest.raises(ReadError, match="both by") as error:
        read(f"{first}\n{second}\n", "energy")
    assert all(lines.splitlines()[-1] in str(error.value) for lines in (first, second))


def test_symbols_differ_by_case_and_names_may_have_several_words(read):
    assert read("E = 300\ne = 0.6", "E", "e") == [300, 0.6]
    assert read("energy = 10\nkinetic energy = 0.01", "kinetic energy", "energy") == [0.01, 10]
    assert read('{"mean": {"a": 1.5}, "errors": {"a": 0.01}}', "mean.a") == [1.5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A = 1", "does not give `a = NUMBER`"),
        ("error of a = 1", "does not give `a = NUMBER`"),
        ('{"a": null, "errors": {"a": 0.01}}', "given as None"),
        ('{"a": true}', "given as True"),
        ('{"a": [1, 2]}', "not one number"),
        ('{"mean": {"a": 1.5}, "errors": {"a": 0.01}}', "only mean.a, errors.a"),
        ('{"b": 2, "errors": {"a": 0.01, "b": 0.02}}', "only errors.a"),
        ('{"a": 1.5, "errors": {"a": 0.0', "incomplete"),
        ("a: 1.5\nerrors:\n  a: 0.01", "both by"),
    ],
)
def test_a_namesake_is_not_taken_instead(read, text, message):
    with pytest.raises(ReadError, match=message):
        read(text, "a", "b")


@pytest.mark.parametrize(("lost", "kept"), [("kinetic ", "a = 1\n"), ('{"errors": {\n', '\n"a": 1}}\n')])
def test_what_is_cut_where_a_long_output_is_read_from_does_not_count(read, lost, kept):
    text = lost + kept.ljust(READ_BYTES, "\n")
    with pytest.raises(ReadError, match="the last 4 MB"):
        read(text)
    assert read(text + "a = 2") == [2]


@pytest.mark.parametrize(
    "result",
    [
        BACKWARDS,
        pd.Series(BACKWARDS),
        pd.DataFrame([BACKWARDS]),
        pd.Series(BACKWARDS).to_frame("value"),
        namedtuple("Result", BACKWARDS)(**BACKWARDS),
        make_dataclass("Result", BACKWARDS, slots=True)(**BACKWARDS),
        SimpleNamespace(**BACKWARDS),
        pd.DataFrame([BACKWARDS]).to_records(index=False),
        np.array([(5, 10)], [("b", float), ("a", float)])[0],
        xr.Dataset(BACKWARDS),
        xr.Dataset(BACKWARDS).to_dataarray(),
        xr.Dataset(BACKWARDS).to_dataarray().expand_dims(run=["first"]),
        [10, 5],
        np.array([[10], [5]]),
        pd.Series([10, 5]),
        pd.DataFrame([[10, 5]]),
        xr.DataArray([10, 5], {"strain": [0.1, 0.2]}),
    ],
    ids=lambda result: type(result).__name__,
)
def test_what_has_names_is_matched_by_them_and_the_rest_is_in_order(result):
    assert read_returned(result, ["a", "b"]) == [10, 5]


def test_one_measurement_may_be_a_bare_number():
    for result in (3, np.float32(3), np.array(3), xr.DataArray(3), pd.DataFrame({"a": [3]}), [3]):
        assert read_returned(result, ["a"]) == [3]
    assert math.isnan(read_returned(np.ma.masked_array([3.0], [True]), ["a"])[0])


@pytest.mark.parametrize(
    "result",
    [
        None,
        "12",
        {10, 5},
        [10],
        [10, 5j],
        np.array([10, 5j]),
        {"a": [1, 2], "b": 5},
        {"A": 10, "b": 5},
        pd.Series({"x": 10, "y": 5}),
        pd.Series([10, 5, 1], ["a", "b", "a"]),
        pd.DataFrame([BACKWARDS] * 2),
        namedtuple("Result", "x y")(10, 5),
        xr.DataArray([10, 5], {"name": ["x", "y"]}),
    ],
    ids=lambda result: type(result).__name__,
)
def test_other_names_and_what_is_no_number_are_refused(result):
    with pytest.raises(ReadError, match="the simulator returned"):
        read_returned(result, ["a", "b"])
