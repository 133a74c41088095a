import json

import pytest

from reelrank.app import load_settings
from reelrank.domain.errors import ReelrankError
from reelrank.system.home import FORMAT_VERSION, Home


def test_flags_beat_the_environment_which_beats_the_file(tmp_path, monkeypatch):
    (tmp_path / "reelrank.toml").write_text("port = 1\nworkers = 1\nprior_votes = 1\n")
    monkeypatch.setenv("REELRANK_HOME", str(tmp_path))
    monkeypatch.setenv("REELRANK_PORT", "2")
    monkeypatch.setenv("REELRANK_WORKERS", "2")
    settings = load_settings(port=3, workers=None)
    assert (settings.port, settings.workers, settings.prior_votes) == (3, 2, 1)


def test_the_port_variable_of_a_kubernetes_service_is_no_setting(tmp_path, monkeypatch):
    (tmp_path / "reelrank.toml").write_text("port = 1")
    monkeypatch.setenv("REELRANK_PORT", "tcp://127.0.0.1:80")
    assert load_settings(home=tmp_path).port == 1


@pytest.mark.parametrize(("text", "named"), [("prot = 1", "prot"), ("port = 'x'", "port"), ("port =", "TOML")])
def test_a_bad_settings_file_names_the_fault(tmp_path, text, named):
    (tmp_path / "reelrank.toml").write_text(text)
    with pytest.raises(ReelrankError, match=named):
        load_settings(home=tmp_path)


def test_a_home_records_its_format_and_a_newer_one_is_refused(tmp_path):
    assert Home(tmp_path).id == Home(tmp_path).id
    label = json.loads((tmp_path / "home.json").read_text())
    assert label["format"] == FORMAT_VERSION
    (tmp_path / "home.json").write_text(json.dumps(label | {"format": FORMAT_VERSION + 1}))
    with pytest.raises(ReelrankError, match="Upgrade reelrank"):
        Home(tmp_path)


def test_a_held_lock_refuses_and_a_released_one_does_not(tmp_path):
    home = Home(tmp_path)
    with home.lock("job"), pytest.raises(ReelrankError, match="busy"), home.lock("job", refusal="busy"):
        pass
    with home.lock("job", refusal="busy"):
        pass
