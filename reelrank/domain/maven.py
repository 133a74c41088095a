"""Pinned jars, fetched by Maven itself, so that the user's mirror, proxy and credentials apply."""

import hashlib
import logging
import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

from reelrank.domain.errors import ReelrankError
from reelrank.domain.files import file_lock
from reelrank.domain.java import find_java_home

logger = logging.getLogger(__name__)

_COPY_GOAL = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"


class Artifact(NamedTuple):
    coordinates: str  # group:name:version
    without: tuple[str, ...] = ()  # group:name of dependencies to leave out; either part may be *


def resolve_jars(name: str, artifacts: Sequence[Artifact]) -> list[Path]:
    """The artifacts and their dependencies, cached for all of the user's homes."""
    pom = _pom(name, artifacts)
    folder = user_cache_path("reelrank") / "jars" / f"{name}-{hashlib.sha256(pom.encode()).hexdigest()[:10]}"
    with file_lock(folder / "lock", waiting=f"Waiting for another process to fetch the jars of {name}"):
        if not (folder / "lib").exists():
            (folder / "pom.xml").write_text(pom)
            _fetch(name, folder)
    return sorted((folder / "lib").glob("*.jar"))


def _fetch(name: str, folder: Path) -> None:
    if (mvn := shutil.which("mvn")) is None:
        raise ReelrankError(
            f"Maven is needed to fetch the jars of {name}, and `mvn` was not found.\n"
            "Debian, Ubuntu: sudo apt install maven | Fedora: sudo dnf install maven | macOS: brew install maven"
        )
    logger.info("Fetching the jars of %s with Maven; this happens once", name)
    draft, log_file = folder / "draft", folder / "maven.log"
    shutil.rmtree(draft, ignore_errors=True)
    with log_file.open("w") as log:
        status = subprocess.call(
            [mvn, "--batch-mode", _COPY_GOAL, "-DincludeScope=runtime", f"-DoutputDirectory={draft.name}"],
            cwd=folder,
            env=os.environ | {"JAVA_HOME": str(find_java_home())},
            stdout=log,
            stderr=log,
        )
    if status:
        cause = next((line for line in log_file.read_text(errors="replace").splitlines() if "ERROR" in line), "")
        raise ReelrankError(f"Maven could not fetch {name}: {cause[:300]}\nSee {log_file}, and ~/.m2/settings.xml.")
    draft.rename(folder / "lib")


def _pom(name: str, artifacts: Sequence[Artifact]) -> str:
    dependencies = []
    for artifact in artifacts:
        exclusions = "".join(f"<exclusion>{_tags(excluded)}</exclusion>" for excluded in artifact.without)
        dependencies.append(
            f"<dependency>{_tags(artifact.coordinates)}<exclusions>{exclusions}</exclusions></dependency>"
        )
    return (
        f"<project><modelVersion>4.0.0</modelVersion>{_tags(f'reelrank:{name}:1')}"
        f"<dependencies>{''.join(dependencies)}</dependencies></project>"
    )


def _tags(coordinates: str) -> str:
    parts = zip(("groupId", "artifactId", "version"), coordinates.split(":"), strict=False)
    return "".join(f"<{tag}>{value}</{tag}>" for tag, value in parts)
