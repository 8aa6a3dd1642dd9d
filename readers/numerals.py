"""A number as programs print it, read whole or not at all."""

import re

# Fortran drops the letter from an exponent of three digits.
NUMBER = (
    r"[-+−]?(?:[0-9]?\.[0-9]{2,}[-+][1-3][0-9]{2}(?![0-9])|(?:[0-9]++\.?[0-9]*|\.[0-9]+)(?:[eEdDqQ][-+−]?[0-9]+)?"
    r"|(?i:nan|inf(?:inity)?))"
)
_SYMBOL = (
    r"(?:[pnuµμmcdhkMGT\ufffd]?(?:Pa|Nm|Nmm|N|J|Wh|W|m|g|s|K|Hz|V|A|S|Ohm|ohm|Ω|mol|L|l|D|bar|eV|rad|B|t)"
    r"|(?i:[kmg]?pa|[pkm]si|lbf?|kips?|in|ft|sec|min|h|deg|darcy|ppm)|[°\ufffd][CF]?|[%‰Å])(?:\^?-?[1-4]|[⁻¹²³⁴]+)?"
)
UNIT = rf"(?:(?:1?/)?\(?{_SYMBOL}(?:[·*./]\(?{_SYMBOL}\)?){{0,4}}(?!\w))"

_LEADING = re.compile(NUMBER)
_MAY_TOUCH = re.compile(rf"""$|\s|{UNIT}|[,;.]?(?:$|\s)|[,;][^\W\d]|[,;]?["']\D|[)\]}}|;±\[]|\(\D|\+/?-|["']$""")
_CARRIES_ON = re.compile(
    rf"""\s*+(?!{UNIT})(?: [-+−x×*·/^\ufffd]*\s*\.?\d | [*×/^]\s*[\w(] | [eEdD][-+\s]?\d+(?!\w*\s*[=:])
        | ,\s*(?:{NUMBER})\s*(?:$|,|{UNIT}) | (?:thousand|million|billion)\b )""",
    re.VERBOSE,
)
_SPREAD = re.compile(r"\s*\+/?-")


def leading_number(text: str) -> float | None:
    """The number that a line begins with. A unit or a remark may follow, but nothing that could be more of it."""
    if not (found := _LEADING.match(text)):
        return None
    rest = text[found.end() :]
    if not _MAY_TOUCH.match(rest) or (_CARRIES_ON.match(rest) and not _SPREAD.match(rest)):
        return None
    return float(re.sub(r"[dDqQ]|(?<=\d)(?=[-+])", "e", found[0].replace("−", "-")))
