import shutil
import sys

import numpy as np
import psutil
import pytest
from support import ROOT, SMALL, run_json, stored

import scalebridge

SOLVER = """
import random, subprocess, sys
seed, realisation, note = open(sys.argv[1]).read().split(maxsplit=2)
assert note == "$(touch x); {a}\\n"
if realisation == "3":
    sys.exit("mesh inverted")
if realisation == "5":
    subprocess.run(["sleep", "612"])
random.seed(seed)
print("shear = 0 at first")
print(f"Hydrostatic = {40.5 * random.gauss(4000, 40):.6E}".replace("E+", "D+"))
print(f'{{"shear": {13.5 * random.gauss(2000, 60)}}}')
"""


def test_the_example_runs_on_ray_and_recovers_the_rods_own_parameters(tmp_path):
    assert sum(len(path.read_text().splitlines()) for path in (ROOT / "examples/rod").glob("*.*")) < 40
    case = run_json("upscale", ROOT / "examples/rod/study.yaml", cwd=tmp_path)["cases"][0]
    rng = np.random.default_rng(0)
    modulus = 1 / (1 / rng.lognormal(np.log(30_000), 0.3, (20_000, 20))).mean(axis=1)
    for name, known in (("E", modulus), ("strength", rng.normal(60, 6, (20_000, 20)).min(axis=1))):
        assert case["posterior"][name]["mean"] == pytest.approx(known.mean(), abs=0.2 * known.std())
        assert case["posterior"][name]["std"] == pytest.approx(known.std(), rel=0.12)
    assert [abs(each["relative_gap"]) < 0.002 for each in case["comparisons"] if not each["fitted"]] == [True]


def test_a_changed_simulator_does_not_add_to_an_old_run_but_a_moved_one_does(tmp_path):
    quick = {"workers": 0, "realisations": 4}
    scalebridge.generate(ROOT / "examples/rod/study.yaml", tmp_path / "run", quick)
    moved = shutil.copytree(ROOT / "examples/rod", tmp_path / "rod")
    assert scalebridge.generate(moved / "study.yaml", tmp_path / "run", quick).state == "complete"
    (moved / "rod.py").write_text((moved / "rod.py").read_text().replace("60", "70.0"))
    with pytest.raises(scalebridge.InputError, match=r"different study \(fine.files"):
        scalebridge.generate(moved / "study.yaml", tmp_path / "run", quick)
    scalebridge.generate(moved / "study.yaml", tmp_path / "new", quick)
    assert (stored(tmp_path / "new", "value") > stored(tmp_path / "run", "value")).all()


def test_a_command_gets_its_template_no_shell_and_a_time_limit(tmp_path):
    (tmp_path / "solver.py").write_text(SOLVER)
    (tmp_path / "deck.inp").write_text("{{ seed }} {{ realisation }} {{ note }}\n")
    (tmp_path / "study.yaml").write_text(
        f"fine:\n  command: {sys.executable} -S solver.py '{{{{ input }}}}'\n  template: deck.inp\n  timeout: 4\n"
        "  options: {note: '$(touch x); {a}'}\nworkers: 0\nrealisations: 40"
    )
    case = scalebridge.upscale(tmp_path / "study.yaml", tmp_path / "run").cases[0]
    assert case.irregular.failures == {
        3: "SimulatorError: exit status 1: mesh inverted",
        5: "SimulatorError: no result within the time limit of 4 s",
    }
    assert not [each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == ["sleep", "612"]]
    assert [case.statistics[name].mean for name in "KG"] == pytest.approx([4000, 2000], rel=0.015)
    assert case.check.passed
    assert "mesh inverted" in (tmp_path / "run/report.html").read_text()


def test_the_users_coarse_model_on_the_lattice(tmp_path):
    (tmp_path / "lame.py").write_text("make = lambda: lambda p: [40.5 * (p['lam'] + 2 * p['mu'] / 3), 13.5 * p['mu']]")
    prior = {"lam": {"mean": 2000, "std": 1000}, "mu": {"mean": 2000, "std": 1000}}
    study = SMALL | {"coarse": {"factory": "lame:make", "folder": tmp_path}, "prior": prior}
    case = scalebridge.upscale("concrete", tmp_path / "run", study).cases[0]
    bulk, shear = (stored(tmp_path / "run")[0] / [40.5, 13.5]).T
    assert case.statistics["lam"].mean == pytest.approx((bulk - 2 * shear / 3).mean(), rel=1e-3)


def test_a_parameter_that_half_of_the_specimens_only_bound_is_not_called_determined(tmp_path):
    (tmp_path / "yielding.py").write_text(
        "law = lambda p: [p['E'] * 1e-4, min(p['E'] * 2e-3, p['y'])]\ncoarse = lambda: law\n"
        "fine = lambda: lambda number, rng: law({'E': rng.normal(2e5, 1e4), 'y': rng.normal(400, 50)})"
    )
    study = {name: {"factory": f"yielding:{name}", "folder": tmp_path} for name in ("fine", "coarse")}
    study |= {"prior": {"E": {"mean": 1e5, "std": 1e5}, "y": {"mean": 150, "std": 150}}, "measurements": ["a", "b"]}
    case = scalebridge.upscale(study, tmp_path / "run", {"realisations": 200, "workers": 0}).cases[0]
    assert [each.determined for each in case.diagnostics.knowledge.values()] == [True, False]
    assert not case.check.passed


def test_a_command_as_the_coarse_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "noisy.py").write_text("make = lambda: lambda number, rng: rng.lognormal(3, 0.1)")
    coarse = {"command": ["awk", 'BEGIN { printf "force = %.17g", 2 * {{ stiffness }} }']}
    study = {"fine": {"factory": "noisy:make", "folder": tmp_path}, "coarse": coarse, "measurements": ["force"]}
    study |= {"prior": {"stiffness": {"mean": 5, "std": 3}}, "realisations": 60, "workers": 0}
    case = scalebridge.upscale(study, tmp_path / "run").cases[0]
    assert case.statistics["stiffness"].mean == pytest.approx(stored(tmp_path / "run", "value").mean() / 2, rel=0.005)
    assert not [each for each in psutil.process_iter(["cwd", "cmdline"]) if is_keeper(each.info, tmp_path)]


def is_keeper(process, folder):
    return "scalebridge.ensemble.keeper" in (process["cmdline"] or ()) and process["cwd"] == str(folder)


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ({"fine": "absent_module:make"}, "cannot set up absent_module:make.*No module"),
        ({"fine": {"command": "no-such-program"}}, "not on the PATH"),
        ({"fine": {"command": "echo '{{ sed }}'"}}, "'sed' is undefined.*realisation, seed"),
        ({"coarse": "math:sin"}, "prior"),
    ],
)
def test_a_simulator_that_cannot_work_is_refused_at_once(study, message, tmp_path):
    with pytest.raises(scalebridge.InputError, match=message):
        scalebridge.upscale(study, tmp_path / "run")
    assert not (tmp_path / "run").exists()
