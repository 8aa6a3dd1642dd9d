"""The manual's examples run, its links lead somewhere, and it names every key."""

import re
import shutil
import subprocess
import sys

import pytest
from support import ROOT

from scalebridge.configs.learning import Training
from scalebridge.configs.loading import KINDS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_run_in_order(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for language, code in examples(page):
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
        key for schema in (*KINDS.values(), Training) for key in schema.model_fields if f"`{key}`" not in text
    ] == []
