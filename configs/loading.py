"""From a preset's name or a YAML file, with overrides, to a checked study."""

import io
import os
import re
from collections.abc import Mapping, Sequence, Set
from difflib import get_close_matches
from importlib import resources
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML, YAMLError

from scalebridge.configs.base import Section, Study, StudyError
from scalebridge.configs.keys import BARE_MODULUS, assign, describe
from scalebridge.configs.learning import LearningStudy
from scalebridge.configs.migrations import with_current_keys
from scalebridge.configs.varying import Varying

_LARGEST_FILE = 200_000
# Text copied from a page has no-break spaces, which YAML takes for letters: a key would leave its section unnoticed.
_SPACES_OF_THE_SYNTAX = re.compile(rb"(?:^-?|[:,-])(?: |\xc2\xa0)+", re.MULTILINE)
_REMEDIES = {
    "\\t": "indent with spaces, not tabs",
    "'`'": "remove the lines of backticks",
    "unacceptable character": "save it as UTF-8",
    "unknown escape": "put a path with backslashes in single quotes",
    "escape sequence": "put a path with backslashes in single quotes",
}

Source = str | os.PathLike[str] | Mapping[str, Any]
Layer = tuple[Mapping[str, Any], Path]
"""Keys with their values, and the folder that paths among them are relative to."""
Overrides = Mapping[str, Any] | Sequence[str]
"""Dotted keys with their values, or `KEY=VALUE` texts as on the command line."""


def presets(family: str = "") -> dict[str, str]:
    """The text of each packaged study; with the family `learning`, of each packaged comparison."""
    files = (resources.files("scalebridge.configs") / "presets" / family).iterdir()
    return dict(sorted((file.name.removesuffix(".yaml"), file.read_text("utf-8")) for file in files if file.is_file()))


def load_study(source: Source, overrides: Overrides, schemas: Sequence[type[Study]]) -> Study:
    """A relative path in a study file is relative to that file; in an override, to the working folder."""
    (entries, base), changes = _read(source, presets()), _changes(overrides)
    entries = with_current_keys(entries) if _is_stored_by_version_1(entries) else entries
    schema = _schema_for([*entries.items(), *changes[0].items()], schemas)
    # A preset lists keys that an override may leave unused, and release 0.1.0 stored every key of every study.
    is_users = not (isinstance(source, str) and source.lower() in presets()) and not _is_stored_by_version_1(entries)
    typed = _given([*(entries.items() if is_users else ()), *changes[0].items()])
    foreign = {key for each in schemas for key in each.model_fields} - schema.model_fields.keys()
    if "material" in typed and "bar_modulus" in schema.model_fields:
        raise StudyError(f"material: {BARE_MODULUS}")
    for key in sorted(typed & foreign):
        owners = "; ".join(each.in_words() for each in schemas if key in each.model_fields)
        raise StudyError(f"a study of {schema.in_words()} does not use `{key}`: remove it. It is for {owners}")
    varying = Varying(schema)
    layers = [
        (varying.plain({key: value for key, value in own.items() if _section_of(key) not in foreign}), at)
        for own, at in ((entries, base), changes)
    ]
    study = varying.applied(_validated(schema, [*layers, (varying.central() | {"kind": schema.kind_name()}, Path())]))
    _require_used(study, typed)
    for key in (*study.uncertain, *study.sweep):
        if reason := study.unused().get(_section_of(key)):
            raise StudyError(f"this study does not use `{key}`, since {reason}: remove it")
    return study


def _require_used(section: Section, typed: Set[str], at: str = "") -> None:
    """A key at its default asks for nothing."""
    for key, reason in section.unused().items():
        if key in typed and getattr(section, key) != type(section).model_fields[key].default:
            raise StudyError(f"this study does not use `{at}{key}`, since {reason}: remove it")
    for key, inner in section:
        if key in typed and isinstance(inner, Section):
            _require_used(inner, inner.model_fields_set, f"{at}{key}.")


def _schema_for(entries: Sequence[tuple[Any, Any]], schemas: Sequence[type[Study]]) -> type[Study]:
    kinds, given = [value for key, value in entries if str(key).lower() == "kind"], _given(entries)
    kind = str(kinds[-1] or "").lower() if kinds else "concrete"
    if kind == "concrete" and given & {"fine", "coarse"}:
        kind = "custom"
    if not (own := [schema for schema in schemas if schema.kind_name() == kind]):
        raise StudyError(
            f"kind: {kind!r} is not one of {', '.join(dict.fromkeys(each.kind_name() for each in schemas))}"
        )
    named = [str(value).strip().lower() for key, value in entries if _section_of(key) == "physics"]
    known = [schema.physics_name() for schema in own if schema.physics_name()]
    if named and known and not (own := [schema for schema in own if schema.physics_name() == named[-1]]):
        raise StudyError(f"physics: {named[-1]!r} is not one of {', '.join(known)}")
    for schema in own:
        if schema.selecting_keys <= given:
            return schema
    raise StudyError(f"a {kind} study names {' or '.join(sorted(own[0].selecting_keys))}, or both")


def _given(entries: Sequence[tuple[Any, Any]]) -> set[str]:
    """The top-level keys that end up with a value."""
    last = {_section_of(key): value is not None or "." in str(key) for key, value in entries}
    return {key for key, has_value in last.items() if has_value}


def _is_stored_by_version_1(entries: Mapping[str, Any]) -> bool:
    return {"chunk", "hang_after", "filter", "most_realisations"} <= entries.keys() and "distribution" not in entries


def load_comparison(source: Source, overrides: Overrides = ()) -> dict[str, LearningStudy]:
    """The settings of each variant."""
    layers = [_read(source, presets("learning")), _changes(overrides)]
    variants = _validated(LearningStudy, layers).variants
    return {name: _validated(LearningStudy, [*layers, (changes, layers[0][1])]) for name, changes in variants.items()}


def load_settings[Settings: Section](schema: type[Settings], *overrides: Overrides) -> Settings:
    settings = _validated(schema, list(map(_changes, overrides)))
    _require_used(settings, settings.model_fields_set)
    return settings


def _section_of(key: object) -> str:
    return str(key).partition(".")[0].strip().lower().replace("-", "_")


def _changes(overrides: Overrides) -> Layer:
    return overrides if isinstance(overrides, Mapping) else dict(map(_parse_override, overrides)), Path.cwd()


def _validated[Settings: Section](schema: type[Settings], layers: Sequence[Layer]) -> Settings:
    settings: dict[str, Any] = {}
    for entries, base in layers:
        if chosen := schema.alternatives & {_section_of(key) for key, value in entries.items() if value is not None}:
            settings = {key: value for key, value in settings.items() if key not in schema.alternatives - chosen}
        for key, value in entries.items():
            assign(settings, schema, str(key), value, base)
    try:
        return schema.model_validate(settings)
    except ValidationError as error:
        raise StudyError(describe(error)) from None


def settings_text(settings: Mapping[str, Any]) -> str:
    """A study's `settings()` as YAML that `load_study` reads back."""
    writer = YAML(typ="safe", pure=True)
    writer.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    text = io.StringIO()
    writer.dump(settings, text)
    return text.getvalue()


def _read(source: Source, known: Mapping[str, str]) -> Layer:
    if isinstance(source, Mapping):
        return source, Path.cwd()
    path = Path(source).expanduser()
    if isinstance(source, str) and source.lower() in known:
        return _parse(known[source.lower()], source), Path.cwd()
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST_FILE + 1)
    except FileNotFoundError:
        nearest = get_close_matches(str(source), known, n=1)
        hint = f"did you mean {nearest[0]}?" if nearest else f"the presets are {', '.join(known)}"
        raise StudyError(f"{source} is neither a file nor a preset; {hint}") from None
    except OSError as error:
        raise StudyError(f"cannot read the study {source}: {error.strerror}") from None
    if len(content) > _LARGEST_FILE:
        raise StudyError(f"{source} is larger than a study file may be ({_LARGEST_FILE // 1000} kB)")
    content = _SPACES_OF_THE_SYNTAX.sub(lambda spaces: spaces[0].replace(b"\xc2\xa0", b" "), content)
    settings = _parse(content, str(source))
    if not isinstance(settings, Mapping):
        raise StudyError(f"{source} holds no `key: value` lines; `scalebridge preset concrete` prints an example")
    return settings, path.resolve().parent


def _parse(content: str | bytes, origin: str) -> Any:
    try:
        return YAML(typ="safe", pure=True).load(content)
    except (YAMLError, RecursionError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        remedy = next((f"; {remedy}" for sign, remedy in _REMEDIES.items() if sign in problem), "")
        raise StudyError(f"{origin}{where} is not valid YAML: {problem}{remedy}") from None


def _parse_override(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise StudyError(f"--set takes KEY=VALUE, as in realisations=200, not {text!r}")
    return key.strip(), _parse(value, f"--set {text}")
