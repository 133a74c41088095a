"""Java, and the pinned jars that run on it. Conda and Maven fetch them, so the user's mirrors and proxy apply."""

import hashlib
import logging
import os
import shutil
import subprocess
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

from reelrank.domain.errors import ReelrankError
from reelrank.system.files import file_lock
from reelrank.system.java_search import MINIMUM_VERSION, find_conda, home_of, how_to_install, installed_java

logger = logging.getLogger(__name__)

DEAD_JVM = "Spark's Java process ended in the middle of the job. It may have been killed for lack of memory."

_COPY_GOAL = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"


def find_java_home() -> Path:
    """The machine's own Java. Without one, conda-forge's is fetched, once for all of the user's homes."""
    if home := installed_java():
        return home
    folder = _java_folder()
    with file_lock(folder / "lock", waiting="Waiting for another process to fetch Java"):
        return _fetched_java() or _fetch_java(folder)


def has_java() -> bool:
    return bool(installed_java() or _fetched_java())


def _java_folder() -> Path:
    return user_cache_path("reelrank") / "java"


def _fetched_java() -> Path | None:
    folder = _java_folder()
    return home_of(folder / "openjdk/bin/java") if (folder / "complete").exists() else None


def _fetch_java(folder: Path) -> Path:
    if (conda := find_conda()) is None:
        raise ReelrankError(how_to_install())
    logger.info("No Java was found. Fetching it from conda-forge into %s; this happens once", folder)
    prefix, log_file = folder / "openjdk", folder / "conda.log"
    (folder / "complete").unlink(missing_ok=True)  # a draft will not do, since conda's folders cannot be renamed
    shutil.rmtree(prefix, ignore_errors=True)
    source = "--override-channels", "--channel", "conda-forge", f"openjdk={MINIMUM_VERSION}"
    with log_file.open("w") as log:
        command = [conda, "create", "--yes", "--prefix", str(prefix), *source]
        status = subprocess.call(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    if status or not (home := home_of(prefix / "bin/java")):
        raise ReelrankError(f"{Path(conda).name} could not fetch Java: see {log_file}.\n{how_to_install()}")
    (folder / "complete").touch()
    return home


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
