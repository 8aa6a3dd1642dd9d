import json

import pytest
from support import SMALL, run, run_json, sets


def test_upscale_prints_one_json_object_or_a_table(tmp_path):
    arguments = ["upscale", "concrete", "--out", tmp_path, *sets(SMALL | {"loads.<b>$x^$": [1, 0, 0]})]
    summary = run_json(*arguments)
    assert summary == json.loads((tmp_path / "summary.json").read_text())
    case = summary["cases"][1]
    assert (case["inclusions"], case["realisations"]) == (10, 40)
    assert case["bars"] == pytest.approx(3000, rel=0.02)
    assert -1 < case["correlation"] < 1
    assert 0 < case["posterior"]["G"]["std"] < case["posterior"]["G"]["mean"] < case["posterior"]["K"]["mean"]
    assert "&lt;b&gt;$x^$" in (tmp_path / "report.html").read_text()

    again = run("upscale", tmp_path / "study.yaml", "--out", tmp_path).stdout
    assert f"{case['posterior']['K']['mean']:.5g} ±" in again
    assert "Solved 0 realisations and reused 80" in again
    assert run_json("status", tmp_path)["state"] == "complete"
    assert "40/40" in run("status", tmp_path).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("upscale concrete --set realizations=3", "did you mean 'realisations'"),
        ("upscale concrete --set bar_modulus.inclusion=-7", "bar_modulus.inclusion"),
        ("upscale concrete --set fraction=0.5", "cannot be packed"),
        ("upscale concrete --set lattice.bars=900000000", "GB of memory"),
        ("upscale concrete --set petsc.pc_type=icc", "solver=petsc"),
        ("upscale concrete --out /proc/run", "cannot write"),
        ("upscale concrete --out /dev/null/run", "cannot write"),
        ("upscale concrete --address 127.0.0.1:1", "no Ray cluster answers"),
        ("status .", "holds no ensemble"),
        ("report .", "holds no posterior"),
    ],
)
def test_bad_input_gets_one_line_and_exit_2_and_leaves_nothing(arguments, message, tmp_path):
    result = run(*arguments.split(), "--json", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert not list(tmp_path.iterdir())
