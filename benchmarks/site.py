"""The scratch site that the parts of a run share. Each step is taken when a part first needs it, and only once."""

import secrets
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import click

from benchmarks.client import Client, Server, at_rate
from benchmarks.measuring import Usage, measure
from benchmarks.rating_files import write_files
from benchmarks.traffic import Traffic
from reelrank.app import load_settings, open_runtime
from reelrank.eventlog.base import distance
from reelrank.ops.services.manager import LocalServices
from reelrank.runtime import Runtime
from reelrank.settings import EMBEDDED, Settings
from reelrank.system.network import free_port
from reelrank.system.supervisor import Supervisor
from tests.support.servers import with_exports
from tests.support.waiting import wait_until

_WARM_UP_VOTES_A_SECOND = 200


class Options(NamedTuple):
    files: Path | None
    ratings: int
    servers: bool
    runs: int
    seconds: int
    votes: int
    backlog: int
    rows: int
    minutes: int


class Build(NamedTuple):
    settings: Settings
    ingest: Usage
    batch: Usage


class Site(ExitStack):
    def __init__(self, settings: Settings, options: Options) -> None:
        super().__init__()
        self._empty, self.options, self.folder = settings, options, settings.home.parent
        self.runs = range(options.runs)
        self._builds: dict[int, Build] = {}
        self._training: Usage | None = None
        self._is_streaming = False

    def beside(self, name: str) -> Settings:
        return beside(self._empty, name)

    @cached_property
    def files(self) -> Path:
        return self.options.files or write_files(self.folder / "files", self.options.ratings)

    def build(self, run: int) -> Build:
        """Each run has a home of its own. The first is the site's."""
        if run not in self._builds:
            settings = self.beside(f"site{run}")
            ingest, batch = measure(settings, "ingest", self.files), measure(settings, "batch")
            click.echo(f"ingest: {ingest}; batch: {batch}")
            self._builds[run] = Build(settings, ingest, batch)
        return self._builds[run]

    @property
    def settings(self) -> Settings:
        return self.build(0).settings

    @cached_property
    def runtime(self) -> Runtime:
        return self.enter_context(open_runtime(self.settings))

    @cached_property
    def traffic(self) -> Traffic:
        return Traffic(self.settings)

    def train(self) -> Usage:
        self._training = self._training or measure(self.settings, "train")
        return self._training

    def live(self) -> Server:
        """With `serve` and `stream` running, and every vote counted."""
        server = self._server
        if not self._is_streaming:
            self._stream.start("stream")
            self._is_streaming = True
            server.client.wait_for_receipt(self.vote(server.client)["receipt"])
            at_rate(lambda: self.vote(server.client), _WARM_UP_VOTES_A_SECOND, 3 * self.options.seconds)
        server.settle()
        return server

    def stop_stream(self) -> None:
        if self._is_streaming:
            self._stream.stop()
            self._is_streaming = False

    def vote(self, client: Client) -> dict[str, str]:
        return client.call("/api/ratings", "POST", self.traffic.new_votes(1)[0])

    def wait_until_counted(self) -> None:
        wait_until(lambda: not backlog_of(self.runtime), "the stream", 300)

    @cached_property
    def _server(self) -> Server:
        self.enter_context(self.runtime.supervisor()).start("serve")
        return Server(Client(self.settings), self.wait_until_counted)

    @cached_property
    def _stream(self) -> Supervisor:
        return self.enter_context(self.runtime.supervisor())


def backlog_of(runtime: Runtime) -> int:
    return distance(runtime.queries.live().tables.progress().offsets, runtime.log.extent().end)


@contextmanager
def scratch_settings(*, on_servers: bool) -> Iterator[Settings]:
    """Of an empty site in a temporary folder. Whatever the environment names, it touches no real site's data."""
    with tempfile.TemporaryDirectory() as folder:
        own = dict.fromkeys(["store", "log", "db", "metastore"], EMBEDDED)
        web = {"host": "127.0.0.1", "port": free_port(), "api_key": secrets.token_hex(), "public_reads": True}
        settings = load_settings(home=Path(folder, "home"), **own, **web).model_copy(update={"warehouse": None})
        services = LocalServices(open_runtime(settings, patient=False))
        try:
            yield with_exports(settings, services.start(["kafka", "hbase"])) if on_servers else settings
        finally:
            services.down()


@contextmanager
def scratch_server(name: str) -> Iterator[str]:
    """The URL of another site's server."""
    with scratch_settings(on_servers=False) as settings:
        [url] = LocalServices(open_runtime(settings, patient=False)).start([name]).values()
        yield url


def beside(settings: Settings, name: str, **changes: object) -> Settings:
    """Another site on the same servers."""
    return settings.model_copy(update={"home": settings.home.with_name(name), "prefix": name} | changes)
