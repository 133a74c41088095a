import zipfile

from tests.support.wheel import build_wheel


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    packed = set(zipfile.ZipFile(build_wheel(tmp_path)).namelist())
    files = {path.relative_to(tmp_path).as_posix() for path in (tmp_path / "reelrank").rglob("*") if path.is_file()}
    assert files - packed == set()
