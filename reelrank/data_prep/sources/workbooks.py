"""A spreadsheet's workbook, as a CSV file for each of its sheets.

Calamine holds a sheet as a full grid and may abort if that does not fit, which one far-off cell can bring about. So it
runs in a process of its own.
"""

import json
import logging
import shutil
import subprocess
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

from reelrank.data_prep.sources import sheet_writer
from reelrank.data_prep.sources.archives import MAX_RATIO
from reelrank.data_prep.sources.paths import Source
from reelrank.domain.errors import ReelrankError

logger = logging.getLogger(__name__)

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def is_workbook(source: Source) -> bool:
    """By content too, since many a .xls is a table of text."""
    if source.inner_path is not None and not source.file_name.endswith(SUFFIXES):
        return False
    with source.open() as file:
        return file.read(4) in _SIGNATURES


def write_sheets(source: Source, folder: Path) -> dict[str, Path]:
    """By name, without those that are empty or hidden."""
    copy = folder / "workbook"
    with source.open() as file, copy.open("wb") as target:
        shutil.copyfileobj(file, target)
    if _unpacked_size(copy) > source.limit:
        raise _refusal(source, f"it unpacks to over {MAX_RATIO} times its size, as a zip bomb does")
    command = [sys.executable, "-P", sheet_writer.__file__, str(copy), str(source.limit)]
    done = subprocess.run(command, capture_output=True, check=False)
    if done.returncode:
        raise _refusal(source, "it is damaged, or a sheet is too large, counting its empty cells")
    answer = json.loads(done.stdout)
    if "problem" in answer:
        raise _refusal(source, answer["problem"])
    for name in answer["hidden"]:
        logger.info("Skipped %s/%s: the sheet is hidden", source.name, name)
    if not answer["sheets"]:
        raise ReelrankError(f"{source.name} is empty. Export or download it again.")
    return {name: Path(path) for name, path in answer["sheets"].items()}


def _unpacked_size(path: Path) -> int:
    with suppress(zipfile.BadZipFile, NotImplementedError, OSError, ValueError), zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())
    return 0


def _refusal(source: Source, problem: str) -> ReelrankError:
    return ReelrankError(f"Cannot read {source.name} as a workbook: {problem}. Save the sheet as CSV (UTF-8).")
