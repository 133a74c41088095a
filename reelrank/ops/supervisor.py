"""Runs reelrank commands as child processes, and stops them together."""

import json
import os
import signal
import subprocess
import sys
import threading
from types import TracebackType
from typing import Self

from pydantic import SecretStr

from reelrank.domain.errors import ReelrankError
from reelrank.domain.settings import Settings

_STOP_SECONDS = 20
_SUPERVISED = "SUPERVISED_BY_REELRANK"


class Supervisor:
    def __init__(self, settings: Settings) -> None:
        self._environment = environment_for(settings) | {_SUPERVISED: "1"}
        self._children: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        for child in self._children.values():
            child.terminate()
        for child in self._children.values():
            try:
                child.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                child.kill()

    def start(self, command: str, *arguments: str) -> None:
        self._children[command] = subprocess.Popen(
            [sys.executable, "-m", "reelrank", command, *arguments],
            env=self._environment,
            stdin=subprocess.PIPE,  # never written: it closes when this process ends, however that happens
            stdout=sys.stderr,
            start_new_session=True,  # Ctrl-C reaches only us, and we stop each child once
        )

    def run(self, command: str, *arguments: str) -> None:
        self.start(command, *arguments)
        self._children[command].wait()
        self.check()

    def check(self) -> None:
        """Raises if a child has failed."""
        for command, child in self._children.items():
            if status := child.poll():
                raise ReelrankError(f"`reelrank {command}` ended with status {status}; see its message above.")


def end_with_supervisor() -> None:
    """In a supervised command: stop when the supervisor is gone, even if it was killed outright."""

    def watch() -> None:
        os.read(0, 1)
        os.kill(os.getpid(), signal.SIGTERM)

    if os.environ.pop(_SUPERVISED, None):
        threading.Thread(target=watch, daemon=True).start()


def environment_for(settings: Settings) -> dict[str, str]:
    """An environment in which a command reads these same settings."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("REELRANK_")}
    for name, value in settings.model_dump(exclude_none=True).items():
        if isinstance(value, SecretStr):
            value = value.get_secret_value()
        text = json.dumps(value) if isinstance(value, dict) else ",".join(value) if isinstance(value, list) else value
        environment[f"REELRANK_{name.upper()}"] = str(text)
    return environment
