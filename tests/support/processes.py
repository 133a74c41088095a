"""The real command in real processes, and its HTTP API."""

import json
import os
import signal
import subprocess
import sys
import uuid
from contextlib import contextmanager, suppress
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import psutil

from reelrank.settings import environment_for
from tests.support.waiting import wait_until

_PROGRAM = sys.executable, "-m", "reelrank"
_opener = build_opener(ProxyHandler({}))


class Running:
    def __init__(self, process, output_file):
        self.process, self._output_file = process, output_file

    def output(self):
        return self._output_file.read_text()

    def wait_for_output(self, text, seconds=240):
        def has_printed():
            has_ended = self.process.poll() is not None
            assert text in self.output() or not has_ended, self.output()
            return text in self.output()

        wait_until(has_printed, repr(text), seconds)

    def family(self):
        parent = psutil.Process(self.process.pid)
        return [parent, *parent.children(recursive=True)]


@contextmanager
def running(settings, *arguments, program=_PROGRAM, output_folder=None):
    """Started in the background. Whatever is left of it when the block ends is killed."""
    output_file = (output_folder or settings.home.parent) / f"{arguments[0]}-{uuid.uuid4().hex[:6]}.out"
    with output_file.open("w") as output:
        process = subprocess.Popen(
            [*program, *map(str, arguments)],
            env=environment_for(settings),
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        yield Running(process, output_file)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        print(output_file.read_text())  # shown if the test fails


def run(settings, *arguments, status=0):
    command = [*_PROGRAM, *map(str, arguments)]
    result = subprocess.run(command, env=environment_for(settings), capture_output=True, text=True)
    assert result.returncode == status, result.stderr
    assert "Traceback" not in result.stderr
    return result


def request(url, body=None):
    """Returns the status and the answer. With a body, it is a POST."""
    data = None if body is None else json.dumps(body).encode()
    try:
        response = _opener.open(Request(url, data, {"Content-Type": "application/json"}), timeout=30)
    except HTTPError as error:
        response = error
    with response:
        text = response.read().decode()
        return response.status, json.loads(text) if response.headers.get_content_type() == "application/json" else text


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@contextmanager
def frozen(process):
    """With its children."""
    process.suspend()
    children = process.children(recursive=True)
    try:
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.suspend()
        yield
    finally:
        for each in *children, process:
            with suppress(psutil.NoSuchProcess):
                each.resume()
