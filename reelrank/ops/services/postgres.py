"""PostgreSQL, from the programs that are installed."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg

from reelrank.domain.errors import ReelrankError
from reelrank.ops.services.base import LOOPBACK, Service
from reelrank.system.network import REQUEST_SECONDS

_USUAL_FOLDERS = ("usr/lib/postgresql/*/bin", "usr/pgsql-*/bin", "opt/homebrew/opt/postgresql*/bin")


def find_programs() -> Path | None:
    """The folder of the server's programs. Debian keeps them off PATH."""
    if on_path := shutil.which("initdb"):
        return Path(on_path).resolve().parent
    return max(
        (found.parent for folder in _USUAL_FOLDERS for found in Path("/").glob(f"{folder}/initdb")), default=None
    )


class Postgres(Service):
    name = "postgres"
    port_names = ("postgres",)
    not_ready = psycopg.Error
    stop_signal = signal.SIGINT  # after SIGTERM it would wait for its clients to leave
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root

    def prepare(self) -> dict[str, list[str]]:
        if (programs := find_programs()) is None:
            raise ReelrankError(
                "PostgreSQL's programs were not found. Install them.\nDebian, Ubuntu: sudo apt install postgresql | "
                "Fedora: sudo dnf install postgresql-server | macOS: brew install postgresql@17"
            )
        if not ((data := self._parent() / "data") / "PG_VERSION").exists():
            self._create(programs, data)
        options = {"listen_addresses": LOOPBACK, "port": str(self.ports["postgres"]), "unix_socket_directories": ""}
        settings = [f"--{name}={value}" for name, value in (options | self.overrides).items()]
        return {"postgres": [str(programs / "postgres"), "-D", str(data), *settings]}

    def exports(self) -> dict[str, str]:
        return {"db": f"postgresql://reelrank:{self.password()}@{self.address}/postgres"}

    def probe(self) -> None:
        psycopg.connect(self.exports()["db"], connect_timeout=REQUEST_SECONDS).close()

    def _parent(self) -> Path:
        """Another user could not reach into root's home, so root's data lies elsewhere, behind a link."""
        if self.user is None:
            return self.folder
        if not (link := self.folder / "files").is_symlink():
            link.symlink_to(tempfile.mkdtemp(prefix="reelrank-postgres-", dir="/var/tmp"))
            os.chown(link, pwd.getpwnam(self.user).pw_uid, -1)
        return link.resolve()

    def _create(self, programs: Path, data: Path) -> None:
        """Under another name until it is whole."""
        shutil.rmtree(draft := data.with_name("draft"), ignore_errors=True)
        with tempfile.NamedTemporaryFile("w", dir=data.parent) as password:
            print(self.password(), file=password, flush=True)
            os.chown(password.name, data.parent.stat().st_uid, -1)
            login = "--username=reelrank", "--auth=scram-sha-256", f"--pwfile={password.name}"
            command = [str(programs / "initdb"), *login, "--encoding=UTF8", "--no-locale", "--no-sync", str(draft)]
            result = subprocess.run(command, cwd=data.parent, user=self.user, capture_output=True, text=True)
        if result.returncode:
            raise ReelrankError(f"PostgreSQL could not create {data}: {result.stderr.strip()[:300]}")
        draft.rename(data)
