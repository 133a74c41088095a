"""Finding the Java that Spark, Kafka and HBase run on."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from reelrank.domain.errors import ReelrankError

MINIMUM_VERSION = 17

_USUAL_HOMES = (
    "usr/lib/jvm/*",
    "Library/Java/JavaVirtualMachines/*/Contents/Home",
    "opt/homebrew/opt/openjdk*",
    "usr/local/opt/openjdk*",
)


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
