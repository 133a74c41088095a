"""Starts, checks and stops the local servers, and remembers which processes are ours."""

import logging
import os
import signal
import subprocess
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
import psutil

from reelrank.domain.errors import ReelrankError
from reelrank.ops.services.base import LOOPBACK, Service
from reelrank.ops.services.hbase import HBase
from reelrank.ops.services.hive import HiveServer, Metastore, ThriftMetastore
from reelrank.ops.services.kafka import Kafka
from reelrank.ops.services.postgres import Postgres
from reelrank.ops.services.s3 import S3
from reelrank.ops.services.spark import FirstWorker, SecondWorker, SparkMaster
from reelrank.runtime import Runtime
from reelrank.system.files import JsonFile
from reelrank.system.network import free_ports
from reelrank.system.threads import wait_for
from reelrank.warehouse.spark.session import spark_environment

logger = logging.getLogger(__name__)

# Each comes after those that it needs. Of two that export one setting, the later wins.
SERVICES: tuple[type[Service], ...] = (
    *(Postgres, S3, Metastore, Kafka, HBase, SparkMaster, FirstWorker, SecondWorker),
    *(ThriftMetastore, HiveServer),
)
_FOR_ONE_HOME = (Metastore.name, Kafka.name, HBase.name, HiveServer.name)

_START_SECONDS = 300
_STOP_SECONDS = 30
_POLL_SECONDS = 0.5
_WAITING = "Waiting for another `reelrank services` to finish"

# A process is ours if it carries this variable with our folder in it. Its id alone could have been reused.
_OWNER_VARIABLE = "SERVICE_OF_REELRANK_HOME"


class _State(msgspec.Struct):
    ports: dict[str, int] = {}  # kept across restarts, so that exported settings stay valid
    pids: dict[str, dict[str, int]] = {}  # by service, then process


class Status(NamedTuple):
    state: Literal["up", "not answering", "down"]
    address: str | None
    pids: dict[str, int]


class LocalServices:
    def __init__(self, runtime: Runtime, overrides: Mapping[str, Mapping[str, str]] | None = None) -> None:
        self._runtime = runtime
        self._overrides = overrides or {}
        self._home = runtime.home
        self._state = JsonFile(runtime.home.root / "services" / "state.json", _State, _State())

    def up(self, *, cluster: bool = False) -> dict[str, str]:
        return self.start([kind.name for kind in SERVICES] if cluster else _FOR_ONE_HOME)

    def start(self, names: Collection[str]) -> dict[str, str]:
        """Returns once each is ready, with the variables to export. If one fails, those just started are stopped."""
        kinds = [kind for kind in SERVICES if kind.name in names]
        with self._home.lock("services", waiting=_WAITING):
            state = self._state.read()
            # A service that has lost one of its processes starts afresh.
            starting = [kind for kind in kinds if not self._is_whole(state, kind.name)]
            if S3 in starting and "s3" not in state.ports:  # HiveServer2 must learn of the new warehouse
                starting = [kind for kind in kinds if kind in starting or kind is HiveServer]
            self._stop(state, [kind.name for kind in starting])
            wanted = {port: state.ports.get(port, 0) for kind in starting for port in kind.port_names}
            state.ports |= free_ports(wanted, avoid=set(state.ports.values()))
            services = {kind: self._service(kind, state) for kind in kinds}
            try:
                for kind in starting:
                    services[kind].folder.mkdir(parents=True, exist_ok=True)
                commands = {kind: services[kind].prepare() for kind in starting}
                for kind in starting:
                    for needed in (service for service in services.values() if service.name in kind.needs):
                        self._wait_until_ready(state, needed)
                    self._start(state, services[kind], commands[kind])
                for service in services.values():
                    self._wait_until_ready(state, service)
            except BaseException:
                self._stop(state, [kind.name for kind in starting])
                raise
        return {f"REELRANK_{name.upper()}": value for s in services.values() for name, value in s.exports().items()}

    def down(self) -> list[str]:
        """Returns the services that were running."""
        with self._home.lock("services", waiting=_WAITING):
            state = self._state.read()
            running = [kind.name for kind in SERVICES if self._processes(state, kind.name)]
            self._stop(state, running)
        return running

    def status(self) -> dict[str, Status]:
        state = self._state.read()
        known = (kind for kind in SERVICES if kind.name in _FOR_ONE_HOME or kind.port_names[0] in state.ports)
        return {kind.name: self._status(state, kind) for kind in known}

    def _status(self, state: _State, kind: type[Service]) -> Status:
        if not (pids := {name: process.pid for name, process in self._processes(state, kind.name).items()}):
            return Status("down", None, {})
        service = self._service(kind, state)
        with suppress(ReelrankError, service.not_ready):
            service.probe()
            return Status("up", service.address, pids)
        return Status("not answering", service.address, pids)

    def _service(self, kind: type[Service], state: _State) -> Service:
        return kind(self._runtime, state.ports, self._overrides.get(kind.name, {}))

    def _start(self, state: _State, service: Service, commands: dict[str, list[str]]) -> None:
        logger.info("Starting %s on %s", service.name, service.address)
        own = {"SPARK_LOCAL_IP": LOOPBACK, _OWNER_VARIABLE: str(self._home.root)}
        self._home.logs.mkdir(exist_ok=True)
        for name, command in commands.items():
            with self._log_file(name).open("w") as log:
                process = subprocess.Popen(
                    command,
                    cwd=service.folder,
                    env=os.environ | spark_environment() | service.environment() | own,
                    user=service.user,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
            state.pids.setdefault(service.name, {})[name] = process.pid
            self._state.write(state)

    def _wait_until_ready(self, state: _State, service: Service) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while True:
            try:
                return service.probe()
            except (ReelrankError, service.not_ready) as error:
                logs = " and ".join(str(self._log_file(name)) for name in state.pids[service.name])
                if not self._is_whole(state, service.name):
                    raise ReelrankError(f"{service.name} exited while starting. See {logs}.") from None
                if time.monotonic() > deadline:
                    raise ReelrankError(
                        f"{service.name} is not ready after {_START_SECONDS} s: {error}\nSee {logs}."
                    ) from None
            time.sleep(_POLL_SECONDS)

    def _stop(self, state: _State, names: Sequence[str]) -> None:
        for kind in (kind for kind in reversed(SERVICES) if kind.name in names):  # clients before their servers
            for process in reversed(self._processes(state, kind.name).values()):
                _end(process, kind.stop_signal)
            state.pids.pop(kind.name, None)
        self._state.write(state)

    def _is_whole(self, state: _State, service: str) -> bool:
        return 0 < len(self._processes(state, service)) == len(state.pids[service])

    def _processes(self, state: _State, service: str) -> dict[str, psutil.Process]:
        found = {}
        for name, pid in state.pids.get(service, {}).items():
            with suppress(psutil.Error):
                if (process := psutil.Process(pid)).environ().get(_OWNER_VARIABLE) == str(self._home.root):
                    found[name] = process
        return found

    def _log_file(self, process: str) -> Path:
        return self._home.logs / f"{process}.log"


def _end(process: psutil.Process, stop_signal: signal.Signals) -> None:
    with suppress(psutil.NoSuchProcess):
        for number in stop_signal, signal.SIGKILL:
            process.send_signal(number)
            wait_for(lambda: process.status() == psutil.STATUS_ZOMBIE, _STOP_SECONDS)
