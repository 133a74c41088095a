"""A small disk of the test's own, to fill."""

import os
import subprocess
from contextlib import contextmanager, suppress

import pytest


@contextmanager
def small_disk(folder, megabytes):
    is_required = os.environ.get("REELRANK_TEST_EVERYTHING")
    as_root = ["sudo", "--non-interactive"] if os.geteuid() and is_required else []
    options = f"size={megabytes}m,uid={os.getuid()}"
    folder.mkdir()
    if subprocess.run([*as_root, "mount", "-t", "tmpfs", "-o", options, "tmpfs", folder]).returncode:
        pytest.skip("Not tested: a full disk, since this user or container may not mount a tmpfs")
    try:
        yield folder
    finally:
        subprocess.run([*as_root, "umount", "--lazy", folder], check=True)


def fill_disk(folder, leaving=0):
    """Returns the file that fills it."""
    assert os.path.ismount(folder)
    with (filler := folder / "filler").open("ab", buffering=0) as file:
        with suppress(OSError):
            while True:
                file.write(bytes(1 << 16))
        file.truncate(file.tell() - leaving)
    return filler
