"""What other people's programs make of the web app."""

import os
import re
import subprocess
import sys
from pathlib import Path
from urllib.request import getproxies_environment

import pytest

from tests.support.web_app import served_here

API_PAGE = Path(__file__).parents[2] / "docs" / "reference" / "api.md"
READ_A_MOVIE = """
import sys

from reelrank_client import Client
from reelrank_client.api.movies import get_movie

movie = get_movie.sync("1", client=Client(sys.argv[1], httpx_args={"trust_env": False}))
print(movie.title, movie.count)
"""


@pytest.mark.cluster  # slow
def test_a_client_that_is_generated_as_the_docs_say_reads_a_movie(published, client, tmp_path):
    (tmp_path / "openapi.json").write_bytes(client.get("/openapi.json").data)
    [commands] = re.findall(r"```sh\n([^`]*openapi-python-client[^`]*)```", API_PAGE.read_text())
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    subprocess.run(["bash", "-ec", commands], cwd=tmp_path, env=environment, check=True)
    with served_here(published.settings) as settings:
        command = [sys.executable, "-c", READ_A_MOVIE, f"http://127.0.0.1:{settings.port}"]
        answer = subprocess.run(command, cwd=tmp_path / "reelrank-client", capture_output=True, text=True)
    assert answer.stdout == "The Matrix 30\n", answer.stderr


def test_urllib_has_no_cause_to_ask_macos_for_proxies(monkeypatch, new_client):
    monkeypatch.setattr(
        os, "environ", {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
    )
    new_client()
    assert getproxies_environment() == {"no": "localhost"}  # on macOS it asks the system if this is empty
