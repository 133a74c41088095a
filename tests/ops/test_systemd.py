import os
import shutil
import subprocess
from pathlib import Path

import pytest

UNIT = Path(__file__).parents[2] / "systemd" / "reelrank.service"


@pytest.mark.skipif(
    not (shutil.which("systemd-analyze") or os.environ.get("REELRANK_TEST_EVERYTHING")), reason="systemd is missing"
)
def test_systemd_accepts_the_unit():
    """It only warns of a setting that it does not know."""
    verified = subprocess.run(["systemd-analyze", "verify", UNIT], capture_output=True, text=True)
    complaints = [line for line in verified.stderr.splitlines() if UNIT.name in line]
    assert (verified.returncode, complaints) == (0, [])
