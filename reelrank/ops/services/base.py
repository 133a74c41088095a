"""What a local server must provide to be started, checked and stopped."""

import os
import secrets
import signal
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path

from reelrank.domain.errors import ReelrankError
from reelrank.runtime import Runtime
from reelrank.system.files import write_atomically
from reelrank.system.java import Artifact, find_java_home

LOOPBACK = "127.0.0.1"

LOG4J = [Artifact(f"org.apache.logging.log4j:{name}:2.25.3") for name in ("log4j-core", "log4j-slf4j-impl")]

# The servers share a laptop's cores. The optimising compiler would take half of those for minutes, and gain little.
_QUICK_COMPILER = "-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=240m"
# log4j needs no file for this much: warnings and errors, to the console, which is the server's log file.
_JAVA_OPTIONS = (*_QUICK_COMPILER, "-XX:+UseSerialGC", "-Djava.net.preferIPv4Stack=true", "-Dlog4j2.level=WARN")


class Service(ABC):
    name: str
    port_names: tuple[str, ...]  # clients use the first
    needs: tuple[str, ...] = ()  # the services that must be ready before it starts
    not_ready: type[Exception] = ReelrankError  # what its client raises until it is ready
    stop_signal = signal.SIGTERM
    user: str | None = None  # to run as

    def __init__(self, runtime: Runtime, ports: Mapping[str, int], overrides: Mapping[str, str]) -> None:
        self.runtime = runtime
        self.folder = runtime.home.root / "services" / self.name
        self.ports = ports
        self.address = f"{LOOPBACK}:{ports[self.port_names[0]]}"
        self.overrides = dict(overrides)  # of the server's own properties

    @abstractmethod
    def prepare(self) -> dict[str, list[str]]:
        """Fetch the jars and write the configuration. Returns the command of each of its processes, by name."""

    @abstractmethod
    def probe(self) -> None:
        """Use it as a client would. Raises `not_ready` or `ReelrankError` unless it is ready."""

    def exports(self) -> dict[str, str]:
        """The settings that point reelrank at it."""
        return {}

    def environment(self) -> dict[str, str]:
        """Of its processes, beyond our own."""
        return {}

    def password(self) -> str:
        """Its own, made on first use."""
        if not (path := self.folder / "password").exists():
            write_atomically(path, secrets.token_hex(16).encode())
        return path.read_text()


def java_command(classpath: Sequence[Path], *arguments: str) -> list[str]:
    java = find_java_home() / "bin" / "java"
    return [str(java), *_JAVA_OPTIONS, "-cp", os.pathsep.join(map(str, classpath)), *arguments]
