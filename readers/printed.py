"""Named numbers in what a program prints: `name = number`, or JSON, alone or within a log."""

import ast
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from scalebridge.readers.errors import ReadError
from scalebridge.readers.numerals import NUMBER, UNIT, leading_number

READ_BYTES = 2**22
_LONGEST_LABEL = 200
_SHORTEST_WORD = 3

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_OPENING = re.compile(r"""\{\s*["']""")
_BRACE_OR_STRING = re.compile(r"""[{}]|"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n{}]|\\.)*+'?""")
# What may stand before a name on its line. Anything else makes it part of a longer name, or of a formula.
_BEFORE_A_NAME = re.compile(
    rf"""(?: ^\W* | [,;:|(\[{{>\#]\s* | (?:\]|\.\.\.)\s*
        | (?:^[\W\dT]*\d[Z)]? | \b(?i:step|iter|iteration|increment|cycle|time)\s+\d[\d./]*)(?:\s+-)?\s+
        | \b(?:DEBUG|INFO|WARNING|RESULT)(?:\s+-)?\s+
        | [=:]\s*(?:{NUMBER})\s*(?:{UNIT}|\([^()]*\))?\s+ | \w=[^\s=]+\s+ )$""",
    re.VERBOSE,
)


class _Piece(NamedTuple):
    text: str
    content: dict[str, Any] | None = None
    """Its keys and values, if it is an object."""
    broken: bool = False
    """It opens an object that cannot be parsed, so the depth of its keys is unknown."""


def end_of(path: Path) -> tuple[str, bool]:
    """The last whole lines of a file of any length, and whether there are more before them."""
    with path.open("rb") as file:
        start = file.seek(max(file.seek(0, os.SEEK_END) - READ_BYTES, 0))
        lines = _COLOUR.sub("", file.read(READ_BYTES).decode("utf-8-sig", "replace")).splitlines()
    return "\n".join(lines[1:] if start else lines), start > 0


def read_printed(path: Path, names: Sequence[str]) -> list[float]:
    """The last number given for each name."""
    text, is_cut = end_of(path)
    pieces = list(_pieces(_after_cut_object(text) if is_cut else text, names))
    values = []
    for name in names:
        # The case of a symbol has a meaning, as in E and e; that of a word has none.
        is_word = len(name) >= _SHORTEST_WORD and [each.lower() for each in names].count(name.lower()) == 1
        value = _last(pieces, name, re.NOFLAG)
        if value is None:
            value = _nested(pieces, name, names)
        if value is None and is_word and not re.search(rf"(?<!\w){re.escape(name)}[\"']?\s*[=:]", text):
            value = _last(pieces, name, re.IGNORECASE)
        if value is None:
            part = f"the last {READ_BYTES >> 20} MB of the output do" if is_cut else "the output does"
            raise ReadError(f"{part} not give `{name} = NUMBER`, with just that name: {text.strip()[-200:]!r}")
        values.append(value)
    return values


def _after_cut_object(text: str) -> str:
    """Without the rest of an object that opened before the text begins."""
    start = depth = 0
    for token in _BRACE_OR_STRING.finditer(text):
        depth += (token[0] == "{") - (token[0] == "}")
        if depth < 0:
            start, depth = token.end(), 0
    return text[start:]


def _pieces(text: str, names: Sequence[str]) -> Iterator[_Piece]:
    position, keys = 0, [name.rpartition(".")[2].lower() for name in names]
    while opening := _OPENING.search(text, position):
        yield _Piece(text[position : opening.start()])
        position, depth, deepest = len(text), 0, 0
        for token in _BRACE_OR_STRING.finditer(text, opening.start()):
            depth += (token[0] == "{") - (token[0] == "}")
            deepest = max(deepest, depth)
            if not depth:
                position = token.end()
                break
        source = text[opening.start() : position]
        if "\\u" in source or any(key in source.lower() for key in keys):
            yield _Piece(source, _parsed(source), broken=depth > 0 or deepest > 1)
    yield _Piece(text[position:])


def _parsed(source: str) -> dict[str, Any] | None:
    """JSON, or a dictionary as Python prints it."""
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if isinstance(content := parse(source), dict):
                return content
    return None


def _last(pieces: Sequence[_Piece], name: str, flags: re.RegexFlag) -> float | None:
    key = re.compile(re.escape(name), flags)
    assignment = re.compile(rf"""(["']?){key.pattern}\1[^\S\n]*([=:])[^\S\n]*["']?""", flags)
    for piece in reversed(pieces):
        if piece.content is None:
            if (value := _last_assigned(piece, assignment, name)) is not None:
                return value
        elif given := [value for each, value in piece.content.items() if key.fullmatch(str(each))]:
            return _as_number(given[-1], name)
    return None


def _last_assigned(piece: _Piece, assignment: re.Pattern[str], name: str) -> float | None:
    def before(found: re.Match[str]) -> str:
        return piece.text[max(found.start() - _LONGEST_LABEL, 0) : found.start()].rpartition("\n")[2]

    candidates = list(assignment.finditer(piece.text))
    last = next((each for each in reversed(candidates) if _BEFORE_A_NAME.search(before(each))), None)
    if last is None:
        return None
    if piece.broken and last[1]:
        raise ReadError(f"`{name}` stands in JSON that is incomplete or not valid: {piece.text[:200]!r}")
    if last[2] == ":" and before(last).isspace():
        outer = (each for each in candidates if each[2] == ":" and not before(each).strip())
        if any(len(before(each)) < len(before(last)) for each in outer):
            raise ReadError(f"`{name}:` stands both in an indented section and outside it: rename one, or print JSON")
    rest = piece.text[last.end() :].partition("\n")[0]
    if (value := leading_number(rest)) is None:
        raise ReadError(f"`{name}` is given as {rest[:80]!r}, which is not plainly one number, such as 1234.5")
    return value


def _nested(pieces: Sequence[_Piece], name: str, names: Sequence[str]) -> float | None:
    """A key in an inner object counts by its dotted path, or by itself if it has no namesake."""
    entries = dict(entry for piece in pieces if piece.content for entry in _entries(piece.content, ()))
    if exact := [value for path, value in entries.items() if ".".join(path) == name]:
        return _as_number(exact[-1], name)
    if not (paths := [path for path in entries if path[-1] == name]):
        return None
    # Such as the errors of the measurements, where this one itself is missing.
    repeats = any((other,) in entries and (*paths[0][:-1], other) in entries for other in names)
    if len(paths) > 1 or repeats:
        listed = ", ".join(".".join(path) for path in paths[:5])
        raise ReadError(f"the JSON has no `{name}` at its top level, only {listed}: name the measurement in full")
    return _as_number(entries[paths[0]], name)


def _entries(content: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(content, dict):
        for key, value in content.items():
            yield (*path, str(key)), value
            yield from _entries(value, (*path, str(key)))
    elif isinstance(content, list):
        for item in content:
            yield from _entries(item, path)


def _as_number(value: Any, name: str) -> float:
    number = leading_number(str(value)) if isinstance(value, int | float | str) else None
    if number is None:
        raise ReadError(f"`{name}` is given as {repr(value)[:80]}, which is not one number")
    return number
