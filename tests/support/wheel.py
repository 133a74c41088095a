"""The wheel, built from a copy so that the checkout stays clean."""

import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def build_wheel(folder):
    shutil.copytree(ROOT / "reelrank", folder / "reelrank", ignore=shutil.ignore_patterns("__pycache__"))
    for name in "setup.cfg", "pyproject.toml", "README.md", "LICENSE":
        shutil.copy(ROOT / name, folder)
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=folder, check=True, capture_output=True)
    [wheel] = (folder / "dist").iterdir()
    return wheel
