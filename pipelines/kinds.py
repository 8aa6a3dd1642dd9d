"""Each kind of study: a schema, and the microstructure, physics and coarse model that it composes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from scalebridge.configs import loading
from scalebridge.configs.base import Study, StudyError
from scalebridge.configs.concrete import AnisotropicStudy, ConcreteStudy, PlasticStudy
from scalebridge.configs.custom import OwnCoarseStudy, OwnFineStudy, OwnStudy
from scalebridge.configs.porous import PorousStudy, StokesStudy, TwoScaleStudy
from scalebridge.configs.solids import ElasticPorousStudy, MixStudy
from scalebridge.configs.varying import in_words, with_values
from scalebridge.ensemble.experiment import Output
from scalebridge.errors import InputError
from scalebridge.pipelines.coarse.base import CoarseModel
from scalebridge.pipelines.coarse.bricks import IsotropicBrick, PlasticBrick
from scalebridge.pipelines.coarse.isotropic import IsotropicSolid
from scalebridge.pipelines.coarse.tensor import UniformStiffness, UniformTensor
from scalebridge.pipelines.coarse.users import BrickForUsersEnergies, UsersModel
from scalebridge.pipelines.experiment import MakeMicrostructure, MakePhysics, StudyExperiment, layout_of
from scalebridge.pipelines.microstructures.base import Microstructure
from scalebridge.pipelines.microstructures.mix import Mix
from scalebridge.pipelines.microstructures.obstacles import GaussPointCells, cells_or_windows
from scalebridge.pipelines.microstructures.seeds import Seeds
from scalebridge.pipelines.microstructures.spheres import spheres_or_windows
from scalebridge.pipelines.physics.base import Physics
from scalebridge.pipelines.physics.diffusion import CellTangent, diffusion
from scalebridge.pipelines.physics.elasticity import of_mix, of_porous_solid
from scalebridge.pipelines.physics.stokes import StokesPhysics
from scalebridge.pipelines.physics.truss import ElasticTruss, PlasticTruss, TrussStiffness
from scalebridge.pipelines.physics.users import UsersPhysics
from scalebridge.pipelines.uncertain import Uncertain, may_change_physics, may_shape_specimens


class Kind(NamedTuple):
    schema: type[Study]
    microstructure: MakeMicrostructure
    physics: MakePhysics
    coarse: Callable[[Any, Microstructure, Any], CoarseModel] | None
    """None where the outputs go into a macroscopic solve, and not into the filter."""


KINDS = [
    Kind(ConcreteStudy, spheres_or_windows, ElasticTruss, IsotropicBrick),
    Kind(AnisotropicStudy, spheres_or_windows, TrussStiffness, UniformStiffness),
    Kind(PlasticStudy, spheres_or_windows, PlasticTruss, PlasticBrick),
    Kind(OwnStudy, Seeds, UsersPhysics, UsersModel),
    Kind(OwnFineStudy, Seeds, UsersPhysics, BrickForUsersEnergies),
    Kind(OwnCoarseStudy, spheres_or_windows, ElasticTruss, UsersModel),
    Kind(PorousStudy, cells_or_windows, diffusion, UniformTensor),
    Kind(StokesStudy, cells_or_windows, StokesPhysics, UniformTensor),
    Kind(ElasticPorousStudy, cells_or_windows, of_porous_solid, IsotropicSolid),
    Kind(MixStudy, Mix, of_mix, IsotropicSolid),
    Kind(TwoScaleStudy, GaussPointCells, CellTangent, None),
]


@dataclass(frozen=True)
class Composition:
    microstructure: Microstructure
    physics: Physics
    coarse: CoarseModel | None
    experiment: StudyExperiment


def compose(study: Study) -> Composition:
    """It refuses a study that cannot work, before any long work."""
    kind = next(kind for kind in KINDS if kind.schema is type(study))
    microstructure = kind.microstructure(study)
    physics = kind.physics(study, microstructure)
    microstructure.check(study.realisations)
    physics.check()
    uncertain = Uncertain(study)
    extremes = [_outputs_with(values, kind, study, microstructure) for values in uncertain.extremes()]
    physics.outputs = {
        name: each.covering([own[name] for own in extremes if own]) for name, each in physics.outputs.items()
    }
    coarse = kind.coarse(study, microstructure, physics) if kind.coarse else None
    experiment = StudyExperiment(
        study, kind.microstructure, kind.physics, layout_of(microstructure, physics, uncertain)
    )
    return Composition(microstructure, physics, coarse, experiment)


def _outputs_with(values: dict[str, float], kind: Kind, study: Study, own: Microstructure) -> Mapping[str, Output]:
    """At an uncertain input's extreme, which is refused if it cannot be solved. Empty if the physics stays."""
    try:
        varied = with_values(study, values)
        if any(map(may_shape_specimens, values)):
            (own := kind.microstructure(varied)).check(1)
        return kind.physics(varied, own).outputs if any(map(may_change_physics, values)) else {}
    except InputError as error:
        raise StudyError(f"{in_words(values)} may be drawn, and then {error}") from error


def load_study(source: loading.Source, overrides: loading.Overrides = ()) -> Study:
    return loading.load_study(source, overrides, [kind.schema for kind in KINDS])


def load_study_for[Wanted: Study](
    command: str, schema: type[Wanted], source: loading.Source, overrides: loading.Overrides
) -> Wanted:
    study = load_study(source, overrides)
    if not isinstance(study, schema):
        raise StudyError(f"`{command}` needs a study with {schema.in_words()}, not one with {study.in_words()}")
    if varying := [*study.sweep, *(() if isinstance(study, TwoScaleStudy) else study.uncertain)]:
        raise StudyError(f"`{command}` takes one value of {varying[0]}, and no sweep or range")
    return study
