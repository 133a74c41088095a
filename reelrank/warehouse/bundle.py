"""This package as a zip, so that a cluster's workers run the driver's code and need none installed."""

import zipfile
from pathlib import Path

import reelrank

_PACKAGE = Path(reelrank.__file__).parent


def is_bundled() -> bool:
    """Whether this process was itself given the package as a zip or a wheel."""
    return _PACKAGE.parent.is_file()


def write_bundle(folder: Path) -> Path:
    path = folder / "reelrank.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as bundle:
        for file in sorted(_PACKAGE.rglob("*")):
            if "__pycache__" not in file.parts:
                bundle.write(file, file.relative_to(_PACKAGE.parent))
    return path
