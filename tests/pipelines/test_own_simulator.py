import shutil
import sys

import numpy as np
import psutil
import pytest
import zarr
from support import ROOT, SMALL, run_json, stored, wait_for

import scalebridge
from scalebridge.pipelines.simulators import files

pytestmark = pytest.mark.usefixtures("without_figures")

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
    with pytest.raises(scalebridge.InputError, match=r"different study \(fine.files: \S+/rod.py has changed"):
        scalebridge.generate(moved / "study.yaml", tmp_path / "run", quick)
    scalebridge.generate(moved / "study.yaml", tmp_path / "new", quick)
    assert (stored(tmp_path / "new", "value") > stored(tmp_path / "run", "value")).all()


def test_a_command_gets_its_template_no_shell_and_a_time_limit(tmp_path):
    (tmp_path / "solver.py").write_text(SOLVER)
    (tmp_path / "deck.inp").write_text("{{ seed }} {{ realisation }} {{ note }}\n")
    (tmp_path / "study.yaml").write_text(
        f"fine:\n  command: {sys.executable} -S solver.py '{{{{ input }}}}'\n  template: deck.inp\n  timeout: 15\n"
        "  options: {note: '$(touch x); {a}'}\nworkers: 0\nrealisations: 40"
    )
    case = scalebridge.upscale(tmp_path / "study.yaml", tmp_path / "run").cases[0]
    assert case.irregular.failures == {
        3: "SimulatorError: exit status 1: mesh inverted",
        5: "SimulatorError: no result within the time limit of 15 s",
    }
    assert not [each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == ["sleep", "612"]]
    assert [case.statistics[name].mean for name in "KG"] == pytest.approx([4000, 2000], rel=0.015)
    assert case.check.passed
    assert "mesh inverted" in (tmp_path / "run/report.html").read_text()


def shell_study(folder, script, *words, **fine):
    (folder / "job.sh").write_text(script)
    fine |= {"command": ["sh", "job.sh", "{{ realisation }}", *words], "folder": folder}
    return {"fine": fine, "workers": 0, "realisations": 3}


@pytest.mark.parametrize("work_file", ["field.dat", "data/field.dat", "../field.dat"])
def test_each_call_has_its_own_copy_of_the_files_that_the_command_names(tmp_path, work_file):
    (folder := tmp_path / "study").joinpath("data").mkdir(parents=True)
    mine = {work_file: "1", "result.txt": "hydrostatic = 7 shear = 7", "part": "5"}
    for name, text in mine.items():
        (folder / name).write_text(text)
    script = 'printf $1 >> "$2"; [ $1 = 2 ] || echo hydrostatic = $(cat "$2") shear = $(cat "${0%/*}/part") > "$3"'
    study = shell_study(folder, script, work_file, "result.txt", output="result.txt")
    assert "wrote no result.txt" in scalebridge.generate(study, tmp_path / "run").cases[0].failures[2]
    assert stored(tmp_path / "run", "value")[:2].tolist() == [[10, 5], [11, 5]]
    assert {name: (folder / name).read_text() for name in mine} == mine


def test_a_file_too_large_to_copy_stops_the_run_when_it_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "LARGEST_COPY_BYTES", 2)
    (tmp_path / "field.dat").write_text("large")
    study = shell_study(tmp_path, 'echo $1 >> "$2"; echo hydrostatic = 1 shear = 2', "field.dat")
    with pytest.raises(scalebridge.InputError, match=r"field\.dat has changed during the run"):
        scalebridge.generate(study, tmp_path / "run")


@pytest.mark.parametrize("word", ["in/deck", "./in/deck", "--deck=in/deck", "{{ input }}", "FOLDER/in/deck"])
def test_a_template_is_filled_in_however_the_command_names_it(tmp_path, word):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/deck").write_text("hydrostatic = {{ realisation }} shear = 2")
    word = word.replace("FOLDER", str(tmp_path))
    scalebridge.generate(shell_study(tmp_path, 'cat "${2#*=}"', word, template=tmp_path / "in/deck"), tmp_path / "run")
    assert stored(tmp_path / "run", "value").tolist() == [[0, 2], [1, 2], [2, 2]]


@pytest.mark.parametrize("kind", ["factory", "command"])
def test_a_store_of_the_first_release_is_used_only_if_its_values_are_still_read_so(tmp_path, kind):
    study, run, result = shell_study(tmp_path, 'cat "${0%/*}/result"'), tmp_path / "run", tmp_path / "result"
    if kind == "factory":
        source = f"make = lambda: lambda *_: list(map(float, open({str(result)!r}).read().split()[2::3]))"
        (tmp_path / "reading.py").write_text(source)
        study["fine"] = {"factory": "reading:make", "folder": tmp_path}
    result.write_text("hydrostatic = 5 shear = 10")
    scalebridge.generate(study, run)
    del zarr.open_group(run / "ensemble.zarr").attrs["exact_names"]
    result.write_text("hydrostatic = 10 shear = 5")
    for count in (3, 4):
        with pytest.raises(scalebridge.InputError, match=r"\[5.0, 10.0\] for realisation 0.*gives \[10.0, 5.0\]"):
            scalebridge.upscale(study, run, {"realisations": count})
    assert stored(run, "value").tolist() == [[5, 10]] * 3
    scalebridge.generate(study, run, {"fine.recheck": False})
    assert scalebridge.generate(study, run, {"realisations": 4}).state == "complete"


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
    # A keeper hangs up an instant before it exits.
    wait_for(
        lambda: not any(is_keeper(each.info, tmp_path) for each in psutil.process_iter(["cwd", "cmdline"])),
        "the keepers to end",
        5,
    )


def is_keeper(process, folder):
    return "scalebridge.ensemble.keeper" in (process["cmdline"] or ()) and process["cwd"] == str(folder)


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ({"fine": "absent_module:make"}, "cannot set up absent_module:make.*No module"),
        ({"fine": {"command": "no-such-program"}}, "not on the PATH"),
        ({"fine": {"command": "echo '{{ sed }}'"}}, "'sed' is undefined.*realisation, seed"),
        ({"fine": {"command": "true", "output": "/results/last.txt"}}, "all calls would share the output"),
        ({"coarse": "math:sin"}, "prior"),
    ],
)
def test_a_simulator_that_cannot_work_is_refused_at_once(study, message, tmp_path):
    with pytest.raises(scalebridge.InputError, match=message):
        scalebridge.upscale(study, tmp_path / "run")
    assert not (tmp_path / "run").exists()
