"""The manual's examples run, as do each release's; its links lead somewhere; and it names every key."""

import re
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
import reference
from support import RELEASES, ROOT

from scalebridge.configs.learning import Training
from scalebridge.pipelines.kinds import KINDS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SLOW_PAGES = ("clusters", "concrete", "porous", "stiffness", "stokes")


def examples(text):
    return tuple(re.findall(r"^```(sh|python)\n(.*?)^```", text, re.MULTILINE | re.DOTALL))


def pages_with_examples():
    """Today's, and each release's. A released page is run only if today's lack a line or a file of its examples."""
    files = {path.relative_to(ROOT): path.read_bytes() for path in [*PAGES, *(ROOT / "examples").rglob("*.*")]}
    manuals = {"today": {path: content for path, content in files.items() if path.suffix != ".pyc"}}
    for archive in RELEASES:
        with tarfile.open(archive) as tar:
            manuals[archive.name] = {Path(each.name): tar.extractfile(each).read() for each in tar if each.isfile()}
    distinct, todays = {}, set()
    for release, manual in manuals.items():
        inputs = frozenset(
            item for item in manual.items() if item[0].parts[0] == "examples" and item[0].suffix != ".md"
        )
        for path in sorted(path for path in manual if path.suffix == ".md"):
            blocks = examples(manual[path].decode())
            lines = {(line, inputs) for _, code in blocks for line in code.splitlines()}
            if release == "today":
                todays |= lines
            if blocks and (release == "today" or not lines <= todays):
                marks = [pytest.mark.slow] * (path.stem in SLOW_PAGES)
                case = pytest.param(blocks, inputs, id=f"{release}-{path.name}", marks=marks)
                distinct.setdefault((blocks, inputs), case)
    return list(distinct.values())


@pytest.mark.parametrize(("blocks", "inputs"), pages_with_examples())
def test_the_examples_run_in_order(blocks, inputs, tmp_path):
    for path, content in inputs:
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_bytes(content)
    for language, code in blocks:
        command = ["sh", "-ec"] if language == "sh" else [sys.executable, "-c"]
        result = subprocess.run([*command, code], cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, f"{code}\n{result.stderr}"
        assert "Warning" not in result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or re.search(
            f"^#+ {anchor.replace('-', ' ')}$", target.read_text(), re.MULTILINE | re.IGNORECASE
        )


def test_every_key_is_documented():
    text = (ROOT / "docs/configuration.md").read_text()
    assert [
        key
        for schema in (*(kind.schema for kind in KINDS), Training)
        for key in schema.model_fields
        if f"`{key}`" not in text and key != "uncertain"
    ] == []


def test_the_python_reference_is_that_of_the_docstrings():
    assert reference.PAGE.read_text() == reference.text(), "run python tests/reference.py"
