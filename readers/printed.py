"""Named numbers in what a program prints: `name = number`, or JSON, alone or within a log."""

import ast
import json
import math
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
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
    rf"""(?: ^[^\w∀-⋿±]*(?<![-+~/.]) | [,;:|(\[{{>\#]\s* | (?:\]|\.\.\.)\s*
        | (?:^[\W\dT]*\d[Z)]? | \b(?i:step|iter|iteration|increment|cycle|time)\s+\d[\d./]*)(?:\s+-)?\s+
        | \b(?:DEBUG|INFO|WARNING|RESULT)(?:\s+-)?\s+
        | [=:]\s*(?:{NUMBER})\s*(?:{UNIT}|\([^()]*\))?\s+ | \w=[^\s=]+\s+ )$""",
    re.VERBOSE,
)
# What changes from line to line of a log without making a name mean something else.
_NO_LABEL = re.compile(
    rf"""\w+\s*(?:=\s*(?:{NUMBER}|[^\s,;]+)|:\s*(?:{NUMBER}))(?:\s*{UNIT})? | \d[TZ] | \b(?:DEBUG|INFO|RESULT)\b
        | \b(?i:(?:(?:newton|load|time)\s+)?(?:step|iter|iteration|increment|cycle|time|rank))[\s#]*\d""",
    re.VERBOSE,
)
_ASIDE = re.compile(r"^\s*#|(?i:\bwarn(?:ing)?\b)")
_ONES = str.maketrans("023456789", "1" * 9)
_SAME_VALUE = 1e-4


class _Form(NamedTuple):
    """How a line gives a name. Lines of one form are a log of one quantity."""

    label: str = ""
    unit: str = ""
    sign: str = "="
    is_aside: bool = False


class _Given(NamedTuple):
    line: str
    value: str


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
    """The last number given for each name. Lines that give it in different forms must agree."""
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
    unit = rf"(?:[^\S\n]+\({UNIT}\)|[^\S\n]*\[{UNIT}\])?"
    assignment = re.compile(rf"""(["']?){key.pattern}\1({unit})[^\S\n]*([=:])[^\S\n]*["']?""", flags)
    lasts: dict[_Form, _Given] = {}
    for piece in reversed(pieces):
        if piece.content is None:
            lasts |= {form: given for form, given in _assigned(piece, assignment, name).items() if form not in lasts}
        elif values := [value for each, value in piece.content.items() if key.fullmatch(str(each))]:
            if not lasts:
                return _as_number(values[-1], name)
            lasts.setdefault(_Form(), _Given(piece.text, str(values[-1])))
            break
    return _agreed({form: given for form, given in lasts.items() if not form.is_aside} or lasts, name)


def _agreed(lasts: dict[_Form, _Given], name: str) -> float | None:
    if not lasts:
        return None
    last = next(iter(lasts.values()))
    if (value := leading_number(last.value)) is None:
        raise ReadError(f"`{name}` is given as {last.value[:80]!r}, which is not plainly one number, such as 1234.5")
    for form, given in lasts.items():
        other = leading_number(given.value)
        differs = form == _Form() if other is None else not math.isclose(other, value, rel_tol=_SAME_VALUE)
        if differs and given is not last:
            raise ReadError(
                f"`{name}` is given both by {given.line[:120]!r} and by {last.line[:120]!r}: rename one, or print JSON"
            )
    return value


def _assigned(piece: _Piece, assignment: re.Pattern[str], name: str) -> dict[_Form, _Given]:
    """The last line of each form, from the end backwards."""
    text, lasts = piece.text, {}
    for found in reversed(list(assignment.finditer(text))):
        before = text[max(found.start() - _LONGEST_LABEL, 0) : found.start()].rpartition("\n")[2]
        heading = _headings(text).get(found.start(), "") if before.isspace() else ""
        if (label := _label(before.translate(_ONES), heading.translate(_ONES))) is None:
            continue
        if piece.broken and found[1]:
            raise ReadError(f"`{name}` stands in JSON that is incomplete or not valid: {text[:200]!r}")
        if (form := _Form(label, found[2].strip(), found[3], bool(_ASIDE.search(before)))) not in lasts:
            rest = text[found.end() :].partition("\n")[0]
            lasts[form] = _Given(f"{heading} {before}{found[0]}{rest}".strip(), rest)
    return lasts


@lru_cache(1024)
def _label(before: str, heading: str) -> str | None:
    """The words or signs that qualify a name, or None if they make it another name."""
    if not _BEFORE_A_NAME.search(before):
        return None
    if before.strip() and not re.search(r"\w", before):
        return before.strip()
    return " ".join(re.findall(r"[^\W\d]+", _NO_LABEL.sub(" ", heading + before))).lower()


@lru_cache(1)
def _headings(text: str) -> dict[int, str]:
    """From where the words of an indented line begin to the last line before it that is indented less."""
    headings, above = {}, [(-1, "")]
    for line in re.finditer(r"(?m)^([^\S\n]*+)(?=.*\w)(.+)", text):
        while above[-1][0] >= len(line[1]):
            above.pop()
        headings[line.start(2)] = above[-1][1]
        above.append((len(line[1]), line[2][:_LONGEST_LABEL]))
    return headings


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
