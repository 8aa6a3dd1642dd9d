"""setuptools' build backend, extended so that pip can install Scalebridge where there is no compiler.

Two of the dependencies have no wheels. Where pip could not compile them, this backend does, and points pip at the
results. It does so only in the metadata from which pip resolves, so Scalebridge's own wheel is the same everywhere.
"""

from pathlib import Path

import setuptools.build_meta as setuptools
import unbuilt

Settings = dict[str, str | list[str]] | None

build_sdist = setuptools.build_sdist
get_requires_for_build_sdist = setuptools.get_requires_for_build_sdist


def get_requires_for_build_wheel(config_settings: Settings = None) -> list[str]:
    return setuptools.get_requires_for_build_wheel(config_settings) + unbuilt.tools_needed()


def prepare_metadata_for_build_wheel(metadata_directory: str, config_settings: Settings = None) -> str:
    name = setuptools.prepare_metadata_for_build_wheel(metadata_directory, config_settings)
    metadata = Path(metadata_directory, name, "METADATA")
    links = "".join(f"\nRequires-Dist: {package} @ {wheel.as_uri()}" for package, wheel in unbuilt.wheels().items())
    headers, gap, description = metadata.read_bytes().partition(b"\n\n")
    metadata.write_bytes(headers + links.encode() + gap + description)
    return name


get_requires_for_build_editable = get_requires_for_build_wheel
prepare_metadata_for_build_editable = prepare_metadata_for_build_wheel


# Neither passes on the prepared metadata, whose links hold on this machine only.
def build_wheel(wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None) -> str:
    return setuptools.build_wheel(wheel_directory, config_settings)


def build_editable(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    return setuptools.build_editable(wheel_directory, config_settings)
