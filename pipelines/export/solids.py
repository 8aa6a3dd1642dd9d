"""Elastic materials from a posterior, or from the stiffness of an image."""

from dataclasses import dataclass

import numpy as np

from scalebridge.ensemble.errors import RefusedError
from scalebridge.ensemble.folder import Folder
from scalebridge.ensemble.store import EnsembleStore, has_store
from scalebridge.names import Symmetry, require_choice
from scalebridge.pipelines.case import Outcome
from scalebridge.pipelines.cases import stored_name
from scalebridge.pipelines.export.selection import Selection
from scalebridge.pipelines.measurable import bulk_and_shear, is_stiffness, megapascals
from scalebridge.pipelines.results import Results, Upscaling, load
from scalebridge.solvers.materials.anisotropy import isotropic_moduli, nearest_isotropic, softest_share
from scalebridge.solvers.materials.elasticity import engineering_constants
from scalebridge.surrogates.tensors import to_matrices

_MOST_CARDS = 100_000
_PLASTIC = ("yield_stress", "hardening")


@dataclass(frozen=True)
class Material:
    """In MPa."""

    case: str
    which: str
    """`mean`, a quantile or a draw, in words."""
    elastic: np.ndarray
    """E and ν; or (6, 6) in the order 00, 11, 22, 12, 02, 01, for engineering shear strains."""
    plastic: np.ndarray | None = None
    """Yield stress and hardening modulus."""

    def __post_init__(self) -> None:
        elastic = self.elastic
        is_stiff = elastic[0] > 0 if elastic.ndim == 1 else elastic.diagonal().all() and softest_share(elastic) > 1e-6
        if not is_stiff:
            what = ", ".join(filter(None, [self.case, self.which]))
            raise RefusedError(f"the solid gives way under some strain ({what}), so no solver would take its card")


def materials(folder: Folder, selection: Selection, symmetry: Symmetry) -> list[Material]:
    require_choice("symmetry", symmetry, Symmetry)
    if images := selection.images(folder, "stiffness"):
        tensors = {name: np.array(each["stiffness"]) for name, each in images.items()}
        solids = {name: nearest_isotropic(each) for name, each in tensors.items()}
        if symmetry == "isotropic":
            return [Material(name, "nearest isotropic", np.array([each.E, each.nu])) for name, each in solids.items()]
        return [Material(name, "of the voxels", each) for name, each in tensors.items()]
    result = load(folder)
    cases = selection.cases(result)
    if len(cases) * (selection.samples or 1) > _MOST_CARDS:
        raise RefusedError(f"at most {_MOST_CARDS:,} cards are written: lower the samples, or use the csv format")
    return [each for case in cases for each in _of_case(folder, result, case, selection, symmetry)]


def _of_case(
    folder: Folder, result: Results, case: Outcome, selection: Selection, symmetry: Symmetry
) -> list[Material]:
    parameters, name = case.posterior.quantities, result.name_of(case) if result.case_dimension else ""
    seed = result.seed_of(case, selection.seed)
    rows = selection.rows(result, case)
    if (moduli := bulk_and_shear(parameters, rows)) is None:
        remedy = (
            ": add a column of Poisson's ratio, or give --prior" if parameters.names in (("E",), ("K",), ("G",)) else ""
        )
        raise RefusedError(
            f"a material card needs two moduli, and {folder} holds {', '.join(parameters.names)}{remedy}"
        )
    if symmetry == "anisotropic" and not is_stiffness(parameters):
        tensors = _stored_tensors(folder, result, case)
        if selection.samples:
            tensors = np.resize(np.random.default_rng(seed).permutation(tensors), (selection.samples, 6, 6))
        return [Material(name, *each) for each in _tensors(tensors, selection)]
    if symmetry != "isotropic" and is_stiffness(parameters):
        return [Material(name, *each) for each in _tensors(to_matrices(rows), selection)]
    constants = engineering_constants(moduli[:, 0], moduli[:, 1], moduli[:, 1].mean())
    table = np.column_stack(
        [*constants.values(), *([(rows * megapascals(parameters))[:, 2:]] if parameters.names[2:] == _PLASTIC else [])]
    )
    return [Material(name, which, row[:2], row[2:] if row[2:].size else None) for which, row in _rows(table, selection)]


def _rows(table: np.ndarray, selection: Selection) -> list[tuple[str, np.ndarray]]:
    """Of E, ν and any plasticity. Beside a quantile of the others, ν stays its mean."""
    if selection.samples:
        return [(f"draw {number}", row) for number, row in enumerate(table, start=1)]
    mean = np.nanmean(table, axis=0)
    if selection.quantile is None:
        return [("mean", mean)]
    return [
        (
            _words(selection.quantile),
            np.where(np.arange(len(mean)) == 1, mean, np.quantile(table, selection.quantile, axis=0)),
        )
    ]


def _tensors(tensors: np.ndarray, selection: Selection) -> list[tuple[str, np.ndarray]]:
    """A quantile is the mean tensor, scaled to that quantile of the isotropic E."""
    if selection.samples:
        return [(f"draw {number}", each) for number, each in enumerate(tensors, start=1)]
    mean = tensors.mean(axis=0)
    if selection.quantile is None:
        return [("mean", mean)]
    bulk, shear = isotropic_moduli(tensors).T
    young = np.quantile(engineering_constants(bulk, shear, shear.mean())["E"], selection.quantile)
    return [(_words(selection.quantile), mean * young / (nearest_isotropic(mean).E or 1))]


def _words(quantile: float) -> str:
    return f"{100 * quantile:g} % quantile"


def _stored_tensors(folder: Folder, result: Results, case: Outcome) -> np.ndarray:
    """Of the realisations, where the posterior is of their nearest isotropic ones."""
    store = EnsembleStore(folder) if isinstance(result, Upscaling) and has_store(folder) else None
    if store is None or "stiffness" not in store.outputs:
        raise RefusedError(f"{folder} holds no whole stiffness tensors, so its cards are isotropic")
    number = store.attributes["cases"].index(stored_name(case.swept)) if case.swept else result.place_of(case)
    return store.gather(number, result.configuration["realisations"], ["stiffness"])[0]["stiffness"]
