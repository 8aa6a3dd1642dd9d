"""Keys whose value is not one number: uncertain ones, drawn for each realisation, and swept ones, which make cases."""

import re
from collections.abc import Iterator, Mapping, Sized
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from scalebridge.configs.base import Execution, Fitting, Scatter, Solving, Study, StudyError
from scalebridge.configs.dotted import value_at
from scalebridge.configs.keys import annotation_at, assign, describe, full_key

Entries = dict[str, Any]

MOST_CASES, _MOST_UNCERTAIN = 200, 30
_OPTIONS = "fine.options"
_PARTS = ("mean", "std", "low", "high", "whole")
# Limits this large only keep arithmetic finite.
_NO_LIMIT, _FAR = 1e15, 1e300
_OF_THE_RUN = [*Execution.model_fields, *Fitting.model_fields, "realisations", "budget", "kind", "physics", "fields"]
_NOT_SWEPT = re.compile(
    rf"({'|'.join(_OF_THE_RUN)}|prior|coarse|held_out|model_error|measurements|surrogate\.model|image\.(path|mask))(\.|$)"
    r"|(image|surrogate)$|fine(?!\.options\.)"
)
_NOT_PHYSICAL = re.compile(
    rf"({'|'.join(Solving.model_fields)}|seed|size|lattice|edge|strain|loads|path|substeps|inclusions|windows|voxel"
    r"|macro|resolution|surrogate|fibres\.axis)(\.|$)|image\.(?!phases\.|below|above)"
)


class Range(NamedTuple):
    """What a key admits. None is no limit."""

    lower: float | None
    upper: float | None
    whole: bool


@dataclass
class Varying:
    """Takes the uncertain and the swept values out of a study's layers, of which a later one overrides an earlier."""

    schema: type[Study]
    scatters: dict[str, dict[str, Any]] = field(default_factory=dict)
    sweep: dict[str, list[Any]] = field(default_factory=dict)

    def plain(self, entries: Mapping[str, Any]) -> Entries:
        """One layer without them."""
        sweeps = {key: value for key, value in entries.items() if str(key).partition(".")[0].strip().lower() == "sweep"}
        named = {str(key).partition(".")[0].strip().lower() for key, value in entries.items() if value is not None}
        for key in self.schema.alternatives - named if self.schema.alternatives & named else ():
            _forget(self.scatters, key)
            _forget(self.sweep, key)
        plain = self._without_scatters({key: value for key, value in entries.items() if key not in sweeps}, "")
        for key, value in sweeps.items():
            if value is None and "." not in key:
                self.sweep.clear()
            else:
                self._take_sweep(key.partition(".")[2], value)
        return plain

    def central(self) -> Entries:
        """A last layer, with one value for each."""
        values = {key: own[0] for key, own in self.sweep.items()}
        for key, parts in self.scatters.items():
            if key in self.sweep and "std" not in parts:
                raise StudyError(f"{key} is swept, so it can have a `std` about each value, but no `low` and `high`")
            if "mean" in parts:
                values.setdefault(key, parts["mean"])
            elif "std" not in parts:
                scatter = self._scatter(key)
                middle = ((scatter.low or 0) + (scatter.high or 0)) / 2
                values[key] = round(middle) if scatter.whole or annotation_at(self.schema, key) is int else middle
        return values

    def applied[AnyStudy: Study](self, study: AnyStudy) -> AnyStudy:
        if len(self.scatters) > _MOST_UNCERTAIN:
            raise StudyError(f"a study may have {_MOST_UNCERTAIN} uncertain keys, not {len(self.scatters)}")
        if (count := prod(map(len, self.sweep.values()))) > MOST_CASES:
            raise StudyError(f"this sweep has {count:,} cases, over the limit of {MOST_CASES}")
        uncertain = {key: self._scatter(key) for key in sorted(self.scatters)}
        return study.model_copy(update={"uncertain": uncertain, "sweep": dict(self.sweep)})

    def _scatter(self, key: str) -> Scatter:
        parts = self.scatters[key]
        try:
            if "mean" in parts and "std" not in parts:
                raise StudyError(f"{key} has a `mean`, and so needs a `std`")
            return Scatter.model_validate({name: value for name, value in parts.items() if name != "mean"})
        except ValidationError as error:
            raise StudyError(f"{key}: {describe(error)}") from None

    def _without_scatters(self, entries: Mapping[Any, Any], at: str) -> Entries:
        plain = {}
        for typed, value in entries.items():
            key = full_key(self.schema, f"{at}{typed}")
            owner, _, last = key.rpartition(".")
            if key.partition(".")[0] in ("prior", "coarse", "petsc", "loads", "measurements"):
                plain[typed] = value
            elif _is_scatter(value) and key != _OPTIONS:
                self._take_scatter(key, {str(name).lower(): each for name, each in value.items()})
            elif "." in str(typed) and last.lower() in _PARTS and owner != _OPTIONS:
                self._take_scatter(owner, self.scatters.get(owner, {}) | {last.lower(): value})
            elif isinstance(value, Mapping):
                plain[typed] = self._without_scatters(value, f"{key}.")
            else:
                plain[typed] = value
                # A `std` alone is about whatever value its key has.
                if "mean" in self.scatters.get(key, {}) or "std" not in self.scatters.get(key, {}):
                    _forget(self.scatters, key)
                _forget(self.sweep, key)
        return plain

    def _take_scatter(self, key: str, parts: dict[str, Any]) -> None:
        if _NOT_SWEPT.match(key) or _NOT_PHYSICAL.match(key):
            raise StudyError(f"{key} sets up the study, and cannot be uncertain: give it one value")
        self.scatters[key] = parts

    def _take_sweep(self, typed: str, values: Any) -> None:
        if isinstance(values, Mapping) and not _is_scatter(values):
            for inner, own in values.items():
                self._take_sweep(f"{typed}.{inner}".lstrip("."), own)
            return
        if not typed or isinstance(values, Mapping) or (isinstance(values, Sized) and not len(values)):
            raise StudyError("a sweep gives a key a list of values, as in sweep.fraction: [0.3, 0.4, 0.5]")
        key = full_key(self.schema, typed)
        if _NOT_SWEPT.match(key):
            raise StudyError(f"sweep.{key}: the cases of one run share that key, so make a run for each value")
        if values is None:
            self.sweep.pop(key, None)
            return
        listed = values.tolist() if hasattr(values, "tolist") else values
        listed = (
            [typed_number(each) for each in re.split("[ ,;]+", listed.strip())] if isinstance(listed, str) else listed
        )
        self.sweep[key] = list(listed) if isinstance(listed, list | tuple | range) else [listed]
        if key.rpartition(".")[2] in _PARTS or any(map(_is_scatter, self.sweep[key])):
            raise StudyError(f"sweep.{key}: sweep the key's own values, and give it one `std` about them")
        if any(isinstance(each, Mapping) for each in self.sweep[key]):
            raise StudyError(f"sweep.{key}: sweep the keys within it, each with a list of its own")


def _forget(taken: dict[str, Any], key: str) -> None:
    for name in [name for name in taken if f"{name}.".startswith(f"{key}.")]:
        del taken[name]


def typed_number(text: str) -> Any:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return text


def _is_scatter(value: Any) -> bool:
    return isinstance(value, Mapping) and bool(value) and all(str(name).lower() in _PARTS for name in value)


def _validated[AnyStudy: Study](study: AnyStudy, values: Mapping[str, Any]) -> AnyStudy:
    settings = study.model_dump()
    for key, value in values.items():
        assign(settings, type(study), key, value, Path.cwd())
    return type(study).model_validate(settings)


def with_values[AnyStudy: Study](study: AnyStudy, values: Mapping[str, Any]) -> AnyStudy:
    """With other values for these dotted keys, checked."""
    try:
        return _validated(study, values)
    except ValidationError as error:
        raise StudyError(describe(error)) from None


def mean_of(study: Study, key: str) -> float:
    value = _unlisted(value_at(study.model_dump(mode="json"), key))
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise StudyError(f"{key} is uncertain, and so needs one number as its `mean`")
    return value


def range_of(study: Study, key: str) -> Range:
    """As the schema's refusals tell it, wherever the key lies in it."""

    def limit(far: float) -> float | None:
        whole = annotation_at(type(study), key) is int
        try:
            _validated(study, {key: int(far / _FAR * _NO_LIMIT) if whole else far})
        except ValidationError as error:
            stated = [each.get("ctx", {}) for each in error.errors()]
            ends = [own[name] for own in stated for name in ("gt", "ge", "lt", "le") if name in own]
            return float(ends[0]) if ends and abs(ends[0]) < _NO_LIMIT else None
        return None

    return Range(limit(-_FAR), limit(_FAR), annotation_at(type(study), key) is int)


def points_of[AnyStudy: Study](study: AnyStudy) -> Iterator[tuple[Entries, AnyStudy]]:
    """Each combination of a sweep's values, as the schema spells them, with its study.

    That still names the swept keys.
    """
    single, seen = study.model_copy(update={"sweep": {key: [] for key in study.sweep}}), []
    for chosen in product(*study.sweep.values()):
        try:
            point = with_values(single, dict(zip(study.sweep, chosen, strict=True)))
        except StudyError as error:
            raise StudyError(f"sweep: {error}") from None
        dump = point.model_dump(mode="json")
        values = {key: _unlisted(value_at(dump, key)) for key in study.sweep}
        if values in seen:
            raise StudyError(f"sweep: {in_words(values)} appears twice")
        seen.append(values)
        yield values, point


def _unlisted(value: Any) -> Any:
    return value[0] if isinstance(value, list) and len(value) == 1 else value


def in_words(values: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{key}={value:.12g}" if isinstance(value, float) else f"{key}={value}" for key, value in values.items()
    )
