"""Runs reelrank commands as child processes, and stops them together."""

import os
import shlex
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from io import TextIOWrapper
from tempfile import TemporaryFile
from typing import IO

from reelrank.domain.errors import ReelrankError
from reelrank.system import logs

STOP_SECONDS = 20
_MESSAGE_LINES = 10
_SUPERVISED = "SUPERVISED_BY_REELRANK"


class CommandFailed(ReelrankError):
    def __init__(self, message: str, output: str) -> None:
        super().__init__(message)
        self.output = output


class Supervisor(AbstractContextManager["Supervisor"]):
    def __init__(self, environment: Mapping[str, str], inherited: Sequence[int] = ()) -> None:
        """Each child keeps the `inherited` file descriptors open for as long as it lives."""
        self._environment = {**environment, _SUPERVISED: "1"}
        self._inherited = inherited
        self._children: dict[str, subprocess.Popen[bytes]] = {}

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        for child in (children := list(self._children.values())):
            child.terminate()
        for child in children:
            try:
                child.wait(STOP_SECONDS)
            except subprocess.TimeoutExpired:
                _signal_group(child, signal.SIGKILL)
                child.wait()
            _close_input(child)

    def start(self, command: str, *arguments: str) -> None:
        """What it prints joins the log. To run several of one command, give `command` with their arguments."""
        child = self._spawn(command, arguments, subprocess.PIPE if logs.is_json() else sys.stderr, None)
        if child.stdout:
            threading.Thread(target=_pass_on, args=[child.stdout], name=command, daemon=True).start()

    def run(self, command: str, *arguments: str) -> str:
        """Returns what it printed. Its progress is passed on; if it fails, its message is raised."""
        with TemporaryFile("w+") as output:
            child = self._spawn(command, arguments, output, subprocess.PIPE)
            assert child.stderr
            last_lines = _pass_on(child.stderr)
            child.wait()
            output.seek(0)
            if status := self.reap(command):
                _, has_message, message = "\n".join(["", *last_lines]).rpartition("\nError: ")
                message = message.strip() if has_message else f"`reelrank {command}` {ending(status)}."
                raise CommandFailed(message, output.read())
            return output.read()

    def check(self) -> None:
        """Raises if a child has failed."""
        for command, child in self._children.items():
            if status := child.poll():
                raise ReelrankError(f"`reelrank {command}` {ending(status)}; see its message above.")

    def reap(self, command: str) -> int | None:
        """None while it runs. Once it has ended, its status: it is forgotten, and its leftovers are stopped."""
        if (status := self._children[command].poll()) is not None:
            child = self._children.pop(command)
            _close_input(child)
            if status:
                _signal_group(child, signal.SIGTERM)
        return status

    def _spawn(
        self, command: str, arguments: Sequence[str], stdout: IO[str] | int, stderr: int | None
    ) -> subprocess.Popen[bytes]:
        self._children[command] = subprocess.Popen(
            [sys.executable, "-m", "reelrank", *shlex.split(command), *arguments],
            env=self._environment,
            stdin=subprocess.PIPE,  # never written: it closes when this process ends, however that happens
            stdout=stdout,
            stderr=stderr,
            pass_fds=self._inherited,
            start_new_session=True,  # Ctrl-C reaches only us, and we stop each child once
        )
        return self._children[command]


def _pass_on(output: IO[bytes]) -> Sequence[str]:
    """Returns the last messages."""
    with TextIOWrapper(output, errors="replace") as lines:
        return deque((logs.pass_on(line.rstrip()) for line in lines), maxlen=_MESSAGE_LINES)


def ending(status: int) -> str:
    return f"was ended by signal {-status}" if status < 0 else f"ended with status {status}"


def _signal_group(child: subprocess.Popen[bytes], number: int) -> None:
    """Reaches its JVM and its web workers too."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, number)


def _close_input(child: subprocess.Popen[bytes]) -> None:
    if child.stdin:
        child.stdin.close()


def end_with_supervisor() -> None:
    """In a supervised command: stop when the supervisor is gone, even if it was killed outright."""

    def watch() -> None:
        os.read(0, 1)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(STOP_SECONDS)
        os.killpg(os.getpid(), signal.SIGKILL)

    if os.environ.pop(_SUPERVISED, None):
        threading.Thread(target=watch, daemon=True).start()
