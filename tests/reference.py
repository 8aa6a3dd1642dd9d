"""Writes docs/python.md from the functions' docstrings: `python tests/reference.py`."""

import inspect
from pathlib import Path

import scalebridge

PAGE = Path(__file__).parent.parent / "docs/python.md"
HEAD = """# Python functions

Each command is a function of `scalebridge`. Most results have a `summary()`, which is what `--json` prints.
Bad input raises `InputError`, and work that had to stop `RunFailed`.
`python tests/reference.py` writes this page from the docstrings.
"""


def entry(name):
    function = getattr(scalebridge, name)
    signature = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    call = signature.replace(parameters=bare, return_annotation=signature.empty)
    return f"\n## {name}\n\n`{name}{call}`\n\n{inspect.getdoc(function)}\n"


def text():
    return HEAD + "".join(entry(name) for name in sorted(scalebridge.__all__) if name.islower())


if __name__ == "__main__":
    PAGE.write_text(text())
