"""Exported files in the programs that read them."""

import json
import os
import re
import subprocess

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from support import SMALL, require_program, run, stored

import scalebridge

pytestmark = pytest.mark.usefixtures("without_figures")

CORNERS = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 1], [1, 0, 1], [1, 1, 1], [0, 1, 1]], float)
ENTRY_AT = np.array([[0, 5, 4], [5, 1, 3], [4, 3, 2]])
PYBAMM = """
import json, sys, pybamm

voltages = []
for law in ("Bruggeman", "tortuosity factor"):
    values = pybamm.ParameterValues("Chen2020")
    for domain in ("Negative electrode", "Separator", "Positive electrode"):
        usual = values[f"{domain} porosity"] ** (1 - values[f"{domain} Bruggeman coefficient (electrolyte)"])
        values.update({f"{domain} tortuosity factor (electrolyte)": usual})
        if "electrode" in domain:
            solid = values[f"{domain} active material volume fraction"]
            values.update({f"{domain} tortuosity factor (electrode)": solid})
    values.update(dict(pybamm.ParameterValues.from_json(sys.argv[1]).items()))
    model = pybamm.lithium_ion.DFN({"transport efficiency": law})
    solution = pybamm.Simulation(model, parameter_values=values).solve([0, 600])
    efficiency = solution["Positive electrolyte transport efficiency"].entries.mean()
    voltages.append([solution["Voltage [V]"](600).item(), efficiency])
print(json.dumps(voltages))
"""


def calculix_stresses(cards, strains, folder, material="SCALEBRIDGE"):
    """In our order, of one brick under each of these strains in turn, which have engineering shears."""
    deck = ["*NODE, NSET=ALL", *(f"{number}, {x}, {y}, {z}" for number, (x, y, z) in enumerate(CORNERS, 1))]
    deck += ["*ELEMENT, TYPE=C3D8, ELSET=ONE", "1, 1, 2, 3, 4, 5, 6, 7, 8", f"*INCLUDE, INPUT={cards.name}"]
    deck += [f"*SOLID SECTION, ELSET=ONE, MATERIAL={material}"]
    for strain in strains:
        moved = CORNERS @ (strain * [1, 1, 1, 0.5, 0.5, 0.5])[ENTRY_AT]
        deck += ["*STEP", "*STATIC", "*BOUNDARY"]
        deck += [f"{node + 1}, {axis + 1}, {axis + 1}, {moved[node, axis]:.8e}" for node, axis in np.ndindex(8, 3)]
        deck += ["*EL PRINT, ELSET=ONE", "S", "*END STEP"]
    (folder / "job.inp").write_text("\n".join(deck) + "\n")
    done = subprocess.run([require_program("ccx"), "job"], cwd=folder, capture_output=True, text=True)
    assert "ERROR" not in done.stdout, done.stdout
    rows = re.findall(r"^ +1 +1 (.*)", (folder / "job.dat").read_text(), re.MULTILINE)
    return np.array([row.split() for row in rows], float)[:, [0, 1, 2, 5, 4, 3]]


def calculix_stiffness(cards, folder, material="SCALEBRIDGE"):
    return calculix_stresses(cards, 1e-6 * np.eye(6), folder, material) / 1e-6


def constants(stiffness):
    compliance = np.linalg.inv(stiffness)
    return 1 / compliance[0, 0], -compliance[0, 1] / compliance[0, 0]


@pytest.fixture(scope="module")
def porous_solid(tmp_path_factory):
    settings = {"physics": "elasticity", "size": [8, 8, 8], "obstacles.radii": [0.2], "sweep.obstacles.count": [2, 6]}
    folder = tmp_path_factory.mktemp("solid")
    return folder, scalebridge.upscale("porous", folder, settings | {"realisations": 30, "workers": 0, "budget": 0})


def test_calculix_returns_an_oblique_images_tensor_with_every_shear_in_its_place(tmp_path):
    layers = np.tensordot([1, 2, 3], np.indices((12, 12, 12)), 1) % 12 < 5
    found = scalebridge.stiffness(layers, {0: (3000, 0.3), 1: (60000, 0.2)}, boundary="periodic", out=tmp_path / "out")
    assert len(np.unique(found.stiffness[3:].round())) >= 12
    cards = scalebridge.export(tmp_path / "out", tmp_path / "cards.inp", unit="GPa")
    assert "in GPa" in cards.read_text()
    assert calculix_stiffness(cards, tmp_path) == pytest.approx(found.stiffness / 1000, rel=1e-5, abs=1e-5)


def test_calculix_returns_the_mean_a_quantile_and_each_draw(porous_solid, tmp_path):
    folder, result = porous_solid
    implied = result.case(6).implied
    done = run("export", folder, "--out", tmp_path / "mean.txt", "--format", "abaqus")
    assert done.returncode == 0, done.stderr
    found = constants(calculix_stiffness(tmp_path / "mean.txt", tmp_path, "SCALEBRIDGE_2"))
    assert found == pytest.approx((implied["E"].mean, implied["nu"].mean), rel=1e-5)
    low = scalebridge.export(folder, tmp_path / "low.inp", case=6, quantile=0.05)
    assert constants(calculix_stiffness(low, tmp_path))[0] == pytest.approx(implied["E"].q05, rel=1e-5)
    draws = scalebridge.export(folder, tmp_path / "draws.inp", 7, seed=3)
    found = constants(calculix_stiffness(draws, tmp_path, "SCALEBRIDGE_14"))
    assert found == pytest.approx(result.sample(7, 3)[["E", "nu"]].iloc[-1].tolist(), rel=1e-5)
    whole = scalebridge.export(folder, tmp_path / "whole.inp", case="6", symmetry="anisotropic")
    assert calculix_stiffness(whole, tmp_path) == pytest.approx(stored(folder, "stiffness")[1].mean(axis=0), abs=0.1)


def test_calculix_returns_an_anisotropic_posterior_and_yields_as_a_plastic_one(tmp_path):
    small = SMALL | {"lattice.bars": 600, "inclusions": 5, "fraction": 0.25, "realisations": 4}
    means = scalebridge.upscale("concrete-anisotropic", tmp_path / "a", small).cases[0].statistics
    stiffness = calculix_stiffness(scalebridge.export(tmp_path / "a", tmp_path / "a.inp"), tmp_path)
    assert [stiffness[int(name[1]) - 1, int(name[2]) - 1] for name in means] == pytest.approx(
        [each.mean for each in means.values()], abs=0.02
    )
    case = scalebridge.upscale("concrete-plastic", tmp_path / "p", small).cases[0]
    shear, stress, hardening = (case.statistics[name].mean for name in ("G", "yield_stress", "hardening"))
    found = calculix_stresses(scalebridge.export(tmp_path / "p", tmp_path / "p.inp"), [0.01 * np.eye(6)[5]], tmp_path)
    slip = (3**0.5 * shear * 0.01 - stress) / (3 * shear + hardening)
    assert 3**0.5 * found[-1, 5] == pytest.approx(stress + hardening * slip, rel=0.01)


@pytest.fixture(scope="module")
def electrode(tmp_path_factory):
    pores = gaussian_filter(np.random.default_rng(0).standard_normal((24, 24, 24)), (1.2, 2, 2)) < -0.01
    folder = tmp_path_factory.mktemp("electrode")
    return folder, scalebridge.permeability(pores, out=folder)


def test_both_of_pybamms_laws_give_the_transport_that_was_solved(electrode, tmp_path):
    folder, flow = electrode
    found = json.loads(scalebridge.export(folder, tmp_path / "cell.json", layer="separator", axis=1).read_text())
    porosity = found["Separator porosity"]
    assert porosity == flow.porosity
    assert porosity ** found["Separator Bruggeman coefficient (electrolyte)"] == pytest.approx(flow.k[1, 1])
    assert found["Separator tortuosity factor (electrolyte)"] == pytest.approx(flow.tortuosity[1])
    case = scalebridge.upscale(
        "porous", tmp_path / "run", {"size": 16, "realisations": 30, "workers": 0, "budget": 0}
    ).cases[0]
    porosity, _, tortuosity = json.loads(
        scalebridge.export(tmp_path / "run", tmp_path / "run.json", axis=0).read_text()
    ).values()
    assert (porosity, porosity / tortuosity) == pytest.approx((case.facts["porosity"], case.statistics["k00"].mean))


@pytest.mark.slow
def test_pybamm_loads_the_file_and_solves(electrode, tmp_path):
    folder, flow = electrode
    command = [
        require_program("pybamm-python"),
        "-c",
        PYBAMM,
        scalebridge.export(folder, tmp_path / "cell.json", axis=0),
    ]
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"PYBAMM_DISABLE_TELEMETRY": "true"}
    )
    assert done.returncode == 0, done.stderr
    voltages, efficiencies = np.array(json.loads(done.stdout)).T
    assert efficiencies == pytest.approx(flow.k[0, 0])
    assert 3.5 < voltages[0] == pytest.approx(voltages[1], abs=5e-3)


def test_what_a_format_cannot_hold_is_refused(porous_solid, electrode, tmp_path):
    (tmp_path / "lab.csv").write_text("E [GPa]\n30\n31\n33\n")
    scalebridge.calibrate(tmp_path / "lab.csv", tmp_path / "lab")
    for folder, name, options, message in (
        (porous_solid[0], "a.json", {}, "holds no diffusion"),
        (electrode[0], "a.inp", {}, "holds no stiffness"),
        (electrode[0], "a.json", {"quantile": 0.05}, "one value"),
        (porous_solid[0], "a.inp", {"quantile": 5}, "between 0 and 1"),
        (porous_solid[0], "a.inp", {"case": 7}, "no case 7"),
        (porous_solid[0], "a.inp", {"unit": "kg"}, "one of stress"),
        (porous_solid[0], "a.csv", {"quantile": 0.05}, "is for the format"),
        (tmp_path / "lab", "a.inp", {}, "add a column of Poisson's ratio"),
    ):
        with pytest.raises(scalebridge.InputError, match=message):
            scalebridge.export(folder, tmp_path / name, **options)
        assert not (tmp_path / name).exists()


def test_an_updated_diffusivity_goes_to_pybamm(tmp_path):
    scalebridge.upscale("porous", tmp_path / "run", {"size": 16, "realisations": 12, "workers": 0, "budget": 0})
    (tmp_path / "lab.csv").write_text("k\n0.45\n0.5\n0.47\n")
    result = scalebridge.calibrate(tmp_path / "lab.csv", tmp_path / "lab", column="k", prior=tmp_path / "run")
    porosity, _, tortuosity = json.loads(scalebridge.export(tmp_path / "lab", tmp_path / "k.json").read_text()).values()
    assert porosity / tortuosity == pytest.approx(result.cases[0].population["k"].mean, rel=1e-3)
