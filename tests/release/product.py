"""reelrank as its users have it: the command, environment variables and HTTP."""

import json
import os
import re
import select
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import requests

from tests.support import quick_spark
from tests.support.waiting import wait_until

HERE = Path(__file__).parent
_PATIENCE_SECONDS = 300
_SETTINGS = {
    "REELRANK_SPARK_MEMORY": "1g",
    "REELRANK_SPARK_CONF": json.dumps(quick_spark.CONF),
}


class Product:
    """The code in the folder `code`, with any `plugins` folder installed. It works in `folder`."""

    def __init__(self, folder, code=HERE.parents[1], plugins=None):
        self.folder = folder
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("REELRANK_")}
        path = os.pathsep.join(str(entry) for entry in (code, plugins) if entry)
        self._environment = inherited | _SETTINGS | {"PYTHONPATH": path}
        self._log = folder / "commands.log"
        self._process = self._start([HERE / "inside.py"], self._log, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def close(self):
        _end(self._process)

    def ask(self, home, function, *arguments):
        """Calls that function of inside.py."""
        print(json.dumps([str(home), function, *map(str, arguments)]), file=self._process.stdin, flush=True)
        is_ready = select.select([self._process.stdout], [], [], _PATIENCE_SECONDS)[0]
        answer = is_ready and self._process.stdout.readline()
        assert answer, f"no answer to {function} {arguments}:\n{self._log.read_text()[-4000:]}"
        return json.loads(answer)

    def run(self, home, line):
        status, output = self.ask(home, "command", *line.split())
        assert status == 0, f"reelrank {line}:\n{output}\n{self._log.read_text()[-4000:]}"
        return output

    def json(self, home, line):
        return json.loads(self.run(home, f"{line} --json"))

    @contextmanager
    def serving(self, home, key=None):
        """Once the site answers, which after an upgrade is when it has rebuilt what is derived."""
        log = self.folder / "serve.log"
        program = ["-c", "from reelrank.cli.main import main; main()", "--home", home]
        server = self._start([*program, "serve", "--port", "0", "--workers", "1"], log)

        def address():
            assert server.poll() is None, log.read_text()
            return re.search(r"(http://127\.0\.0\.1:\d+)\s", log.read_text())

        try:
            with Client(wait_until(address, "the server's address")[1], key) as client:
                wait_until(lambda: client.get("/api/genres").status_code != 503, "the site", _PATIENCE_SECONDS)
                yield client
        finally:
            _end(server)

    def _start(self, arguments, log, **streams):
        with log.open("w") as output:
            return subprocess.Popen(
                [sys.executable, "-P", *arguments],
                **{"stdout": output, "stderr": output} | streams,
                cwd=self.folder,
                env=self._environment,
                text=True,
                start_new_session=True,
            )


class Client(requests.Session):
    def __init__(self, address, key):
        super().__init__()
        self.address, self.trust_env = address, False
        self.headers["Connection"] = "close"  # an idle connection would hold up the server's exit
        self.headers["Authorization"] = key and f"Bearer {key}"

    def request(self, method, path, **options):
        return super().request(method, self.address + path, **options | {"timeout": 60, "allow_redirects": False})


def _end(process):
    """Gently first, so that a server writes out its served lists."""
    with process:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(20)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
