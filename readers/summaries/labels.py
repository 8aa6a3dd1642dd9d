"""Whether the cells beside a row's value follow the pattern of the specimens' labels."""

import re
from collections.abc import Collection, Sequence
from enum import Enum, auto
from functools import lru_cache

from scalebridge.readers.decimals import is_no_result, looks_numeric
from scalebridge.readers.headings import plain

# Words only add to the evidence: arithmetic finds a summary in any other language.
_SUMMARY_WORDS = re.compile(
    r"(?<![^\W\d])(mean|average|avg|median|total|subtotal|sum|st(andar)?d?\.? ?dev\w*|coefficient of variation"
    r"|mittel|mittelwerte?|durchschnitt|summe|(standard|std\.? ?)abw\w*|variationskoeff\w*|moyenne|[ée]cart.type"
    r"|m[ée]dia|promedio|desviaci[óo]n|desvio|deviazione|gemiddelde|średnia|среднее)(?![^\W\d])|平均|標準偏差|标准差|평균"
)
_TARGET_WORDS = re.compile(
    r"(?<![^\W\d])(fc[kmd]|target|required|specified|nominal|(ch|k)ara[ck]teristi\w+|fra[ck]til\w*|(quant|quart|percent)ile?"
    r"|q[13]|ci|limit|soll(wert)?)(?![^\W\d])"
)
# These are also the names of people and of mixes.
_SUMMARY_SIGNS = re.compile(r"(min|max)(imum)?\.?( value)?|s\.?d\.?|std\.?|c\.?o?\.?v\.?|count|mw|[nsø⌀∅σμ]|x̄")
_TRIMMINGS = re.compile(r"\(?\bn ?= ?\d+\)?|[\[(]?%[\])]?|[:=]$")
_COUNTED = re.compile(r"(.{0,80}?)(\d{1,18})")
_ROMAN = re.compile(r"(.*[\W_\d])?(?=[IVX])X{0,3}(IX|IV|V?I{0,3})")
_LAST_LETTERS = re.compile(r"(?<![^\W\d])([a-z]|(?=[ivx])x{0,3}(ix|iv|v?i{0,3}))$")
_LAST_WORD = re.compile(r"(?<=\w[-/ ])[^\W\d]{2,}$")


class Fit(Enum):
    CONTINUES = auto()
    """It is one more of their series: 4 after 1, 2 and 3, or Z6 after Z4 and Z5."""
    NEUTRAL = auto()
    DIFFERS = auto()
    """As the first row of another group, or a specimen with a remark, might too."""
    BREAKS = auto()
    """A word or nothing, where they have a series."""


@lru_cache(maxsize=4096)
def shape(cell: str) -> str:
    """The same for all labels of one series: `z9` for Z4 and Z12, `a` for B and IV, `c9-W` for C30-top."""
    if is_no_result(cell):
        return ""
    if looks_numeric(cell):
        return "9"
    return _LAST_WORD.sub("W", _LAST_LETTERS.sub("a", re.sub(r"\d+", "9", _trimmed(cell)))) or cell


def stem(cell: str) -> str:
    """`C30` of the specimen `C30-2`."""
    return re.sub(r"(?<=.)([\W_]+(\d+|[a-z]+)|(?<=\D)\d+|(?<=\d)[a-z])$", "", cell.casefold())


@lru_cache(maxsize=4096)
def is_summary_word(cell: str) -> bool:
    return _SUMMARY_WORDS.search(plain(cell)) is not None


def is_telling(cell: str) -> bool:
    """It names a summary, or a value that was not measured."""
    return is_summary_word(cell) or _TARGET_WORDS.search(plain(cell)) is not None


def is_offshoot(cell: str, shapes: Collection[str]) -> bool:
    """Of a series of these shapes: 3b or 3* among numbers, REF-1 beside C30-1 and C30-2, or REF-top beside C30-top."""
    own = shape(cell)
    starts_anew = cell[-2:] in ("-1", "/1", ".1") or own[-2:] in ("-W", "/W")
    is_of_another_mix = starts_anew and any(each[-2:] == own[-2:] for each in shapes)
    return is_of_another_mix or any(
        own.startswith(each) and own[len(each) :] in ("a", "-a", " a", "*", "'") for each in shapes
    )


def is_summary_sign(cell: str) -> bool:
    return _SUMMARY_SIGNS.fullmatch(_trimmed(cell)) is not None


def fit(cell: str, before: Sequence[str], after: str) -> Fit:
    """Of one column: the row's cell, those of the specimens before it, nearest last, and that of the next row."""
    shapes, own, last = set(map(shape, before)), shape(cell), before[-1]
    if cell == last or (not own and "" in shapes):
        return Fit.NEUTRAL
    varies = len(before) == 1 or before[-2] != last
    is_numbered = varies and all("9" in each for each in shapes)
    if varies and is_next(cell, last) and cell not in before[-2:]:
        return Fit.CONTINUES
    if is_next(after, cell):
        # `Mean M1` and `Mean M2` are a series too, but of more words.
        return Fit.DIFFERS if is_numbered and cell.count(" ") > last.count(" ") else Fit.CONTINUES
    # C30-top and C30-mid are names, whatever digits they hold.
    if cell in before or (own.endswith("W") and own[-2:] == shape(last)[-2:]):
        return Fit.NEUTRAL
    if is_numbered:
        # Codes such as 3fa9c1 have no shape in common, but a length.
        if 2 * len(shapes) > len(before) + 1 and own and len(cell) == len(last):
            return Fit.CONTINUES if "9" in own else Fit.NEUTRAL
        if "9" not in own:
            return Fit.BREAKS
        # 3b and 3* go on from 3, but 1-3 does not.
        if own in shapes or (own.startswith(shape(last)) and own.count("9") == shape(last).count("9")):
            return Fit.NEUTRAL if own == "9" else Fit.CONTINUES
        return Fit.NEUTRAL if cell == after else Fit.DIFFERS
    if len(before) > 1 and is_next(last, before[-2]):
        return Fit.BREAKS
    if not own:
        # Summaries that stand above their specimens are no pattern for them.
        if varies and all(is_summary_word(each) or is_summary_sign(each) for each in before[-2:]):
            return Fit.NEUTRAL
        return Fit.BREAKS if len(set(before)) == len(before) > 2 else Fit.DIFFERS
    return Fit.NEUTRAL if cell == after or own in shapes or (any(shapes) and (varies or "" in shapes)) else Fit.DIFFERS


def _trimmed(cell: str) -> str:
    return _TRIMMINGS.sub("", plain(cell)).strip(" :")


def is_next(cell: str, last: str) -> bool:
    """Upwards or downwards: 9 and 10, Z5 and Z4, 3a and 3b, M1-III and M1-IV."""
    ours, theirs = _COUNTED.fullmatch(cell), _COUNTED.fullmatch(last)
    if ours and theirs:
        is_decimal = looks_numeric(cell) and ours[1]
        return ours[1] == theirs[1] and abs(int(ours[2]) - int(theirs[2])) == 1 and not is_decimal
    if not cell or not last or cell == last:
        return False
    is_next_letter = cell[:-1] == last[:-1] and abs(ord(cell[-1]) - ord(last[-1])) == 1
    ours, theirs = _ROMAN.fullmatch(cell), _ROMAN.fullmatch(last)
    return is_next_letter or bool(ours and theirs and ours[1] == theirs[1])
