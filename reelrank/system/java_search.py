"""Whether this machine has Java, or can fetch it. `make` asks before it installs, so this uses no library."""

import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

MINIMUM_VERSION = 17

_USUAL_HOMES = (
    "usr/lib/jvm/*",
    "Library/Java/JavaVirtualMachines/*/Contents/Home",
    "opt/homebrew/opt/openjdk*",
    "usr/local/opt/openjdk*",
)

_INSTALL_COMMANDS = {
    "darwin": "brew install openjdk@17",
    "debian": "sudo apt install default-jre-headless",
    "ubuntu": "sudo apt install openjdk-17-jre-headless",  # its default can be too old
    "fedora": "sudo dnf install java-21-openjdk-headless",
    "arch": "sudo pacman -S jre17-openjdk-headless",
}


def installed_java() -> Path | None:
    """The home of the first that is new enough of: JAVA_HOME, the `java` on PATH, and the usual places."""
    return next(filter(None, map(home_of, _candidates())), None)


def home_of(java: Path) -> Path | None:
    """None unless that program runs, and is new enough."""
    try:
        report = subprocess.run([java, "-XshowSettings:properties", "-version"], capture_output=True, text=True)
    except OSError:
        return None
    version = re.search(r"java\.specification\.version = (\d+)", report.stderr)
    home = re.search(r"java\.home = (.+)", report.stderr)
    return Path(home[1]) if version and home and int(version[1]) >= MINIMUM_VERSION else None


def _candidates() -> Iterator[Path]:
    if java_home := os.environ.get("JAVA_HOME"):
        yield Path(java_home, "bin", "java")
    if on_path := shutil.which("java"):
        yield Path(on_path)
    for pattern in _USUAL_HOMES:
        yield from sorted(Path("/").glob(f"{pattern}/bin/java"))


def find_conda() -> str | None:
    """Each is often a function of the shell, whose program only a variable names."""
    names = os.environ.get("MAMBA_EXE"), "micromamba", "mamba", os.environ.get("CONDA_EXE"), "conda"
    return next(filter(None, map(shutil.which, filter(None, names))), None)


def how_to_install() -> str:
    systems = [sys.platform]
    with suppress(OSError):
        release = platform.freedesktop_os_release()
        systems += [release["ID"], *release.get("ID_LIKE", "").split()]
    command = next(filter(None, map(_INSTALL_COMMANDS.get, systems)), None)
    remedy = f"Install it with:\n  {command}" if command else "Install it from https://adoptium.net, or set JAVA_HOME."
    return f"Spark needs Java {MINIMUM_VERSION} or later, and none was found. {remedy}"


if __name__ == "__main__" and not (find_conda() or installed_java()):
    sys.exit(how_to_install())
