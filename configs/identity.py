"""Whether a stored run is of the same study, however either was spelled and whichever keys its release knew."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from scalebridge.configs.base import Section, Study, StudyError
from scalebridge.configs.dotted import value_at
from scalebridge.configs.keys import section_of
from scalebridge.configs.varying import with_values


class Difference(NamedTuple):
    key: str
    stored: Any
    wanted: Any


def differences(schema: type[Section], stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> list[Difference]:
    """Between two dumps of a schema. A key that the stored one lacks counts as having had its default."""
    return list(_differing(schema, stored, wanted, ""))


def as_stored[AnyStudy: Study](study: AnyStudy, stored: Mapping[str, Any]) -> AnyStudy:
    """With its cases and loads in the order of a stored identity that has the same ones, and with what it inherits."""
    reordered = {key: stored[key] for key in study.inherited_keys & stored.keys() if getattr(study, key) is None}
    for key in study.unordered_keys & stored.keys():
        entries, order = getattr(study, key), stored[key]
        if set(entries) == set(order):
            reordered[key] = {name: entries[name] for name in order} if isinstance(entries, dict) else order
    study = study.model_copy(update=reordered)
    # Every case has its own, so the study's value of a swept key says nothing.
    swept = {key: value_at(stored, key) for key in study.sweep.keys() & stored.get("sweep", {})}
    with suppress(StudyError):
        return with_values(study, swept) if swept else study
    return study


def _differing(
    schema: type[Section], stored: Mapping[str, Any], wanted: Mapping[str, Any], at: str
) -> Iterator[Difference]:
    stored = schema.spelled_out({key: stored[key] if key in stored else default_of(schema, key) for key in wanted})
    for key, new in schema.spelled_out(dict(wanted)).items():
        old, field = stored.get(key), schema.model_fields.get(key)
        section = section_of(field.annotation) if field else None
        if section and old and new:
            yield from _differing(section, old, new, f"{at}{key}.")
        elif isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys():
            yield from (Difference(f"{at}{key}.{name}", old[name], new[name]) for name in new if old[name] != new[name])
        elif old != new:
            yield Difference(at + key, old, new)


def default_of(schema: type[Section], key: str) -> Any:
    """As it would be dumped; None if there is none."""
    field = schema.model_fields.get(key)
    if field is None or field.is_required():
        return None
    adapter: TypeAdapter[Any] = TypeAdapter(field.rebuild_annotation())
    return adapter.dump_python(adapter.validate_python(field.default), mode="json")
