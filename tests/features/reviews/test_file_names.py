import shutil

import pytest

from tests.data_prep.support import SAMPLES, write
from tests.features.reviews.support import load


@pytest.mark.parametrize("name", ["characteristics_reviews.csv", "Review-Characteristics (1).CSV"])
def test_a_file_is_found_by_a_like_name_and_any_other_is_named(runtime, tmp_path, caplog, name):
    folder = shutil.copytree(SAMPLES / "reported" / "reviews-plural-name", tmp_path / "files")
    (folder / "characteristics_reviews.csv").rename(folder / name)
    other = write(folder / "old_reviews.csv", "")
    assert load(runtime, folder).tallies["values"].accepted == 1
    assert f"Skipped {other}" in caplog.text
