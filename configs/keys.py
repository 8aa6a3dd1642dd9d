"""Matching the keys that users type to a schema, and saying what is wrong with them."""

import reprlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ValidationError

from scalebridge.configs.base import Section, StudyError
from scalebridge.configs.dotted import parts_of, with_entry

BARE_MODULUS = (
    "a truss's bars are no material, and a real one has E and nu. For real concrete use the preset concrete-mix, "
    "with material.matrix.E and material.matrix.nu; for the paper's truss use the preset concrete, with "
    "bar_modulus.matrix and bar_modulus.inclusion"
)


def assign(settings: dict[str, Any], schema: type[BaseModel], key: str, value: Any, base: Path, at: str = "") -> None:
    """Set a key, dotted or not and in any letter case. Sections merge; anything else is replaced."""
    rest = key.partition(".")[2]
    name = _field_named(schema, key, at)
    field = schema.model_fields[name]
    section = section_of(field.annotation)
    if section and (rest or isinstance(value, Mapping)):
        if not isinstance(settings.get(name), dict):
            settings[name] = field.default.model_dump() if isinstance(field.default, BaseModel) else {}
        if "folder" in section.model_fields:
            settings[name].setdefault("folder", base)
        for inner, entry in [(rest, value)] if rest else value.items():
            assign(settings[name], section, str(inner), entry, base, f"{at}{name}.")
    elif section and isinstance(value, str | Path) and (main := {"path", "factory"} & set(section.model_fields)):
        assign(settings, schema, f"{name}.{main.pop()}", value, base, at)
    elif rest and get_origin(field.annotation) is dict:
        settings[name] = with_entry(settings.get(name, field.default), rest, value)
    elif rest:
        raise StudyError(f"{at}{name} has no part {rest!r}: set {at}{name} itself")
    elif value is None and (section or get_origin(field.annotation) is dict):
        settings.pop(name, None)
    elif isinstance(value, str | Path) and Path in (field.annotation, *get_args(field.annotation)):
        settings[name] = (base / Path(value).expanduser()).resolve()
    else:
        settings[name] = value


def _field_named(schema: type[BaseModel], key: str, at: str) -> str:
    typed = key.partition(".")[0].strip().lower().replace("-", "_")
    if (name := {field.lower(): field for field in _typed_fields(schema)}.get(typed)) is None:
        raise StudyError(_unknown(schema, key, at))
    return name


def _typed_fields(schema: type[BaseModel]) -> list[str]:
    return [name for name in schema.model_fields if name != "uncertain"]


def full_key(schema: type[BaseModel], key: str, at: str = "") -> str:
    """As the schema spells it."""
    name, rest = _field_named(schema, key, at), key.partition(".")[2]
    if rest and (section := section_of(schema.model_fields[name].annotation)):
        return f"{name}.{full_key(section, rest, f'{at}{name}.')}"
    if name == "phases" and rest:
        label, *within = parts_of(rest)
        with suppress(ValueError):
            rest = ".".join([f"{float(label):g}", *({"e": "E"}.get(each.lower(), each.lower()) for each in within)])
    return f"{name}.{rest}" if rest else name


def annotation_at(schema: type[BaseModel], key: str) -> Any:
    """Of a full key; within a mapping, of the mapping."""
    name, _, rest = key.partition(".")
    annotation = schema.model_fields[name].annotation
    return annotation_at(section, rest) if rest and (section := section_of(annotation)) else annotation


def describe(error: ValidationError) -> str:
    first = error.errors()[0]
    key = ".".join(part for part in first["loc"] if isinstance(part, str) and "[" not in part)
    message = first["msg"].removeprefix("Value error, ").replace("Input should", "should")
    if first["type"] == "model_type":
        message = "should be a section of `key: value` lines"
    if first["type"] in ("float_type", "int_type") and isinstance(first["input"], dict):
        message += "; a range is written with `mean` and `std`, or `low` and `high`"
    shown = "" if isinstance(first["input"], dict) else f", not {reprlib.repr(first['input'])}"
    separator = " " if message.startswith("should") else ": "
    return f"{key}{separator}{message}{shown}" if key else message


def section_of(annotation: Any) -> type[Section] | None:
    options = (annotation,) if get_origin(annotation) in (None, dict, list) else get_args(annotation)
    return next((each for each in options if get_origin(each) is None and _is_schema(each)), None)


def _is_schema(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, BaseModel)


def _dotted_keys(schema: type[BaseModel]) -> Iterator[str]:
    for name in _typed_fields(schema):
        yield name
        if section := section_of(schema.model_fields[name].annotation):
            yield from (f"{name}.{inner}" for inner in _dotted_keys(section))


def _unknown(schema: type[BaseModel], key: str, at: str) -> str:
    known = {dotted.lower(): dotted for dotted in _dotted_keys(schema)}
    nearest = get_close_matches(key.lower(), known, n=1, cutoff=0.55)
    misplaced = [dotted for dotted in known if dotted.endswith(f".{key.lower()}")]
    if misplaced or nearest:
        return f"unknown key {at + key!r}; did you mean {at + known[(misplaced or nearest)[0]]!r}?"
    return f"unknown key {at + key!r}; the keys here are {', '.join(_typed_fields(schema))}"
