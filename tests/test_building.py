"""When the build backend steps in. `tests/installed` runs all of it, with the compilers hidden."""

import importlib
import sysconfig

import pytest
from support import ROOT, require_program


@pytest.fixture
def unbuilt(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.syspath_prepend(ROOT / "building")
    return importlib.reload(importlib.import_module("unbuilt"))


def test_a_machine_with_a_compiler_is_left_to_pip(unbuilt):
    require_program("g++")
    assert (unbuilt.tools_needed(), unbuilt.wheels()) == ([], {})


@pytest.mark.parametrize("missing", ["CC", "CXX"])
def test_zig_is_fetched_if_either_compiler_is_missing(unbuilt, monkeypatch, missing):
    monkeypatch.setenv(missing, "no-such-compiler")
    assert any(tool.startswith("ziglang") for tool in unbuilt.tools_needed())


def test_without_pythons_headers_or_a_way_to_them_it_stops_before_any_download(unbuilt, monkeypatch, tmp_path):
    monkeypatch.setattr(sysconfig, "get_path", lambda name: str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SystemExit, match=r"install python3\.\d+-dev \(Debian, Ubuntu\) or python3\.\d+-devel"):
        unbuilt.tools_needed()
