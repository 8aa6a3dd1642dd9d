"""Wheels of the dependencies that are published as source only, for machines that cannot compile them.

They are compiled by Zig, whose wheel holds a C and C++ compiler, a linker and the C library's headers.
"""

import os
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

# For chaospy and for TransportMaps.
_PACKAGES = ("numpoly", "spectraltoolbox")
_TOOLS = ["pip>=23", "ziglang==0.17.1"]
_PYTHON = f"python{sysconfig.get_python_version()}"
_CONSTRAINTS = Path(__file__).parent.parent / "constraints.txt"
_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "scalebridge", "wheels")
_KEPT = _CACHE / sysconfig.get_config_var("SOABI")


def tools_needed() -> list[str]:
    """What `wheels` needs. Stops here, before anything large is downloaded, if they cannot be built."""
    if _can_compile() or not _missing():
        return []
    with tempfile.TemporaryDirectory() as scratch:
        _header_flags(Path(scratch))
    return _TOOLS


def wheels() -> dict[str, Path]:
    """Each package's wheel; none if pip can build them by itself."""
    if _can_compile():
        return {}
    # Without build isolation pip fetches no tools, and the packages are the caller's to provide.
    if _missing() and (zig := find_spec("ziglang")):
        _compile(Path(str(zig.origin)).with_name("zig"))
    return {package: wheel for package in _PACKAGES if (wheel := _kept(package))}


def _version(package: str) -> str:
    pins = dict(line.split("==") for line in _CONSTRAINTS.read_text().splitlines() if "==" in line)
    return pins[package]


def _kept(package: str) -> Path | None:
    return next(_KEPT.glob(f"{package}-{_version(package)}-*.whl"), None)


def _missing() -> list[str]:
    return [package for package in _PACKAGES if not _kept(package)]


def _can_compile() -> bool:
    """Tried, not looked up: gcc is often there without its C++ part, or without Python's headers."""
    with tempfile.TemporaryDirectory() as scratch:
        for variable, source in (("CC", "probe.c"), ("CXX", "probe.cpp")):
            Path(scratch, source).write_text("#include <Python.h>\n")
            compiler = os.environ.get(variable) or sysconfig.get_config_var(variable)
            command = f"{compiler} -shared -fPIC -I{shlex.quote(sysconfig.get_path('include'))} {source} -o probe.so"
            if subprocess.run(command, shell=True, cwd=scratch, capture_output=True).returncode:
                return False
    return True


def _header_flags(scratch: Path) -> list[str]:
    """Debian and Ubuntu keep Python's headers in a package of their own, which can be unpacked without root."""
    if Path(sysconfig.get_path("include"), "Python.h").exists():
        return []
    unpack = f"apt-get download lib{_PYTHON}-dev && dpkg-deb --extract ./*.deb ."
    if subprocess.run(unpack, shell=True, cwd=scratch, capture_output=True).returncode:
        sys.exit(
            f"Scalebridge needs Python's headers, which are not in {sysconfig.get_path('include')}: "
            f"install {_PYTHON}-dev (Debian, Ubuntu) or {_PYTHON}-devel (Fedora, Red Hat), and try again."
        )
    return [f"-I{scratch}/usr/include/{_PYTHON}", f"-I{scratch}/usr/include"]


def _compile(zig: Path) -> None:
    _KEPT.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=_CACHE) as scratch, ThreadPoolExecutor() as threads:
        # pip would look for these packages' backends in the folder where it found ours.
        environment = {name: value for name, value in os.environ.items() if "_BACKEND_PATH" not in name}
        environment |= _toolchain(zig, Path(scratch))
        list(threads.map(lambda package: _build(package, Path(scratch, package), environment), _missing()))


def _toolchain(zig: Path, scratch: Path) -> dict[str, str]:
    # By default Zig uses all that this processor has, which would change the rounding and fail on older nodes.
    c, cxx = (shlex.join([str(zig), language, "-mcpu=baseline"]) for language in ("cc", "c++"))
    shared = "-shared -undefined dynamic_lookup" if sys.platform == "darwin" else "-shared"
    flags = shlex.join(["-O1", "-g0", "-DNDEBUG", *_header_flags(scratch)])
    return {
        "CC": c,
        "CXX": cxx,
        "LDSHARED": f"{c} {shared}",
        "LDCXXSHARED": f"{cxx} {shared}",
        "CFLAGS": flags,
        "CXXFLAGS": flags,
        "ZIG_GLOBAL_CACHE_DIR": str(scratch / "zig"),
        "ZIG_LOCAL_CACHE_DIR": str(scratch / "zig"),
    }


def _build(package: str, folder: Path, environment: dict[str, str]) -> None:
    options = ["--no-deps", "--wheel-dir", str(folder), f"{package}=={_version(package)}"]
    if subprocess.run([sys.executable, "-m", "pip", "wheel", *options], env=environment).returncode:
        sys.exit(
            f"Scalebridge could not build {package}; the reason is above. Install a C++ compiler and Python's "
            f"headers (on Debian and Ubuntu: g++ and {_PYTHON}-dev), and try again."
        )
    # Moved in whole, since another installation may be looking for it.
    for wheel in folder.iterdir():
        wheel.replace(_KEPT / wheel.name)
