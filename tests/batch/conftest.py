import re
import shutil

import pytest

from reelrank import hql


@pytest.fixture
def edit_hql(tmp_path, monkeypatch):
    """Replaces a pattern in one file, in a copy of hql/ that the test's batches then run."""
    monkeypatch.setattr(hql, "FOLDER", shutil.copytree(hql.FOLDER, tmp_path / "hql"))

    def edit(name, pattern, replacement):
        path = hql.FOLDER / hql.PATHS[name]
        text, count = re.subn(pattern, replacement, path.read_text())
        assert count == 1
        path.write_text(text)

    return edit
