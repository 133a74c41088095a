import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from reelrank.domain.errors import ReelrankError
from reelrank.system import java, java_search

ROOT = Path(__file__).parents[2]
MAKE, COPY = shutil.which("make"), shutil.which("cp")


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """The only folder on the PATH of a machine without Java."""
    monkeypatch.setattr(java_search, "_USUAL_HOMES", ())
    monkeypatch.setattr(java, "user_cache_path", lambda _: tmp_path / "cache")
    for name in "JAVA_HOME", "MAMBA_EXE", "CONDA_EXE":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    return tmp_path / "bin"


def script(path, line):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{line}\n")
    path.chmod(0o755)


def fake_java(home, version):
    script(home / "bin/java", f"echo 'java.home = {home}\njava.specification.version = {version}' >&2")
    return home


def test_java_that_is_too_old_is_passed_over(programs, tmp_path, monkeypatch):
    monkeypatch.setenv("JAVA_HOME", str(fake_java(tmp_path / "old", "1.8")))
    monkeypatch.setenv("PATH", str(fake_java(tmp_path / "new", "21") / "bin"))
    assert java.find_java_home() == tmp_path / "new"


@pytest.mark.parametrize(
    ("release", "remedy"),
    [
        ({"ID": "debian"}, "\n  sudo apt install default-jre-headless$"),
        ({"ID": "linuxmint", "ID_LIKE": "ubuntu debian"}, "\n  sudo apt install openjdk-17-jre-headless$"),
        ({"ID": "rocky", "ID_LIKE": "rhel centos fedora"}, "\n  sudo dnf install [\\w-]+$"),
        ({"ID": "nixos"}, "JAVA_HOME"),
    ],
)
def test_without_java_or_conda_the_one_line_for_this_system_is_given(programs, monkeypatch, release, remedy):
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(platform, "freedesktop_os_release", lambda: release)
    with pytest.raises(ReelrankError, match=remedy):
        java.find_java_home()


def test_java_is_fetched_once_and_a_fetch_that_broke_off_is_not_used(programs, tmp_path):
    package = fake_java(tmp_path / "package", "17")
    script(programs / "conda", f'{COPY} -R {package} "$4"; exit 1')
    with pytest.raises(ReelrankError, match="conda could not fetch Java"):
        java.find_java_home()
    assert not java.has_java()

    script(programs / "conda", f'{COPY} -R {package} "$4"')
    assert java.find_java_home() == package
    (programs / "conda").unlink()
    assert (java.has_java(), java.find_java_home()) == (True, package)


@pytest.mark.skipif(not MAKE, reason="Not tested: the Makefile, since make is not installed")
def test_make_asks_for_java_before_it_installs_anything(programs, tmp_path):
    search = Path(java_search.__file__).read_text().replace("in _USUAL_HOMES", "in ()")
    for name in "Makefile", "setup.cfg":
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / "reelrank/system").mkdir(parents=True)
    (tmp_path / "reelrank/system/java_search.py").write_text(search)
    command = [MAKE, "demo", "VENV=.venv", f"PYTHON={sys.executable} -S -E"]  # which has no library
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.stderr.startswith("Spark needs Java 17 or later")
    assert result.returncode
    assert not (tmp_path / ".venv").exists()
