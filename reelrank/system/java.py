"""Java, and the pinned jars that run on it. Maven itself fetches those, so the user's mirror and proxy apply."""

import hashlib
import logging
import os
import re
import shutil
import subprocess
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

from reelrank.domain.errors import ReelrankError
from reelrank.system.files import file_lock

logger = logging.getLogger(__name__)

MINIMUM_VERSION = 17
DEAD_JVM = "Spark's Java process ended in the middle of the job. It may have been killed for lack of memory."

_USUAL_HOMES = (
    "usr/lib/jvm/*",
    "Library/Java/JavaVirtualMachines/*/Contents/Home",
    "opt/homebrew/opt/openjdk*",
    "usr/local/opt/openjdk*",
)

_COPY_GOAL = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"


def find_java_home() -> Path:
    """The first that is new enough of: JAVA_HOME, the `java` on PATH, and the usual places."""
    for java in _candidates():
        try:
            report = subprocess.run([java, "-XshowSettings:properties", "-version"], capture_output=True, text=True)
        except OSError:
            continue
        version = re.search(r"java\.specification\.version = (\d+)", report.stderr)
        home = re.search(r"java\.home = (.+)", report.stderr)
        if version and home and int(version[1]) >= MINIMUM_VERSION:
            return Path(home[1])
    raise ReelrankError(
        f"Java {MINIMUM_VERSION} or later is needed, and none was found. Install it, or set JAVA_HOME.\n"
        "Debian, Ubuntu: sudo apt install default-jre-headless | Fedora: sudo dnf install java-21-openjdk-headless | "
        "macOS: brew install openjdk@17"
    )


def _candidates() -> Iterator[Path]:
    if java_home := os.environ.get("JAVA_HOME"):
        yield Path(java_home, "bin", "java")
    if on_path := shutil.which("java"):
        yield Path(on_path)
    for pattern in _USUAL_HOMES:
        yield from sorted(Path("/").glob(f"{pattern}/bin/java"))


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


def is_from_dead_jvm(error: BaseException | None) -> bool:
    """Or was raised while such an error was being handled. Py4J knows only that its connection is gone."""
    if error is None:
        return False
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__))
    is_cut_off = isinstance(error, ConnectionError) and any(name.startswith("py4j.") for name in modules)
    is_cut_off = is_cut_off or type(error).__name__ == "Py4JNetworkError"  # by name, to spare the web app its import
    return is_cut_off or is_from_dead_jvm(error.__cause__ or error.__context__)
