"""A site on `reelrank services up --cluster`, run only by real commands, each from a home of its own."""

import csv
import json
import random
import shutil
import signal
import subprocess
import sys
import sysconfig
import uuid
from contextlib import contextmanager

import psutil

from reelrank.domain.movies import Movie
from reelrank.domain.scale import HALF_STARS
from reelrank.eventlog.base import distance
from reelrank.system.network import free_port
from tests.support.checks import assert_serves
from tests.support.processes import is_alive, request, run, running
from tests.support.servers import with_exports
from tests.support.site import Site, histograms_of
from tests.support.waiting import wait_until

PATIENCE_SECONDS = 240
MOVIES = [Movie(str(n), f"Film {n}", 1990, [("Comedy", "Drama")[n % 2]]) for n in range(1, 17)]


class Cluster:
    def __init__(self, of_servers):
        self.of_servers = of_servers
        self.folder = of_servers.home.parent
        self.exports = self.services("up", "--cluster")
        self.url = f"http://127.0.0.1:{free_port()}"
        self.site = Site(self.new_home())  # only to look
        self.votes, self.rng = [], random.Random(7)

    def services(self, *words):
        return json.loads(run(self.of_servers, "services", *words, "--json").stdout)

    def process(self, service, name=None):
        state = json.loads((self.of_servers.home / "services" / "state.json").read_text())
        return psutil.Process(state["pids"][service][name or service])

    def executors(self, worker):
        return [child for child in self.process(worker).children() if is_alive(child)]

    def new_home(self, **changes):
        home = self.folder / f"home-{uuid.uuid4().hex[:6]}"
        return with_exports(self.of_servers, self.exports, home=home, **changes)

    def run(self, *arguments, status=0, **changes):
        settings = self.new_home(**changes)
        result = run(settings, *arguments, status=status)
        shutil.rmtree(settings.home)
        return result

    def running(self, *arguments, **changes):
        return running(self.new_home(**changes), *arguments)

    def random_votes(self, count):
        """Few pairs of user and movie, so most are re-ratings. Some are withdrawals, and some come too late."""
        choose, first_second = self.rng.choice, 1_600_000_000 + len(self.votes)
        ratings = [*HALF_STARS.ratings, None]
        return [
            (f"user {self.rng.randrange(150)}", choose(MOVIES).movie_id, choose(ratings), 1000 * second)
            for second in (first_second + number - choose([0, 0, 0, 500]) for number in range(count))
        ]

    def write(self, name, header, rows):
        with (path := self.folder / name).open("w", newline="") as file:
            csv.writer(file).writerows([header, *rows])
        return path

    def movies_file(self):
        rows = [(movie.movie_id, f"{movie.title} ({movie.year})", *movie.genres) for movie in MOVIES]
        return self.write("movies.csv", ["movieId", "title", "genres"], rows)

    def ratings_file(self, votes):
        rows = [(user, movie, rating or "delete", time_ms // 1000) for user, movie, rating, time_ms in votes]
        return self.write(f"ratings-{uuid.uuid4().hex[:6]}.csv", ["userId", "movieId", "rating", "timestamp"], rows)

    def more_votes(self, count):
        """A file of them, which the caller must load."""
        self.votes += (votes := self.random_votes(count))
        return self.ratings_file(votes)

    def post(self):
        """By a new user, so that losing it would show. A refused one may still arrive, so the next call repeats it."""
        user, movie = f"voter {len(self.votes)}", MOVIES[len(self.votes) % len(MOVIES)].movie_id
        vote = {"user_id": user, "movie_id": movie, "rating": 4.0, "timestamp": 1}
        if (status := request(f"{self.url}/api/ratings", vote)[0]) == 202:
            self.votes.append((user, movie, 4.0, 1000))
        return status

    @contextmanager
    def replaying(self, rate):
        votes = self.random_votes(rate * 3000)
        with self.running("replay", self.ratings_file(votes), "--rate", rate, "--json") as replay:
            end = self.site.log.extent().end
            wait_until(lambda: distance(end, self.site.log.extent().end), "the replay")
            yield
            replay.process.send_signal(signal.SIGINT)
            assert replay.process.wait(PATIENCE_SECONDS) == 128 + signal.SIGINT, replay.output()
            self.votes += votes[: json.loads(replay.output().splitlines()[-1])["sent"]]

    def applied(self):
        return self.site.queries.live().tables.progress().offsets

    def wait_for_stream(self, why):
        """Until it has applied all that the log holds now."""
        end = self.site.log.extent().end
        wait_until(lambda: not distance(self.applied(), end), f"the stream, {why}", PATIENCE_SECONDS, pause=0.5)

    def wait_for_new_votes(self, why):
        end = self.site.log.extent().end
        wait_until(lambda: distance(end, self.applied()), f"new votes, {why}", PATIENCE_SECONDS, pause=0.5)

    def page_status(self):
        return request(f"{self.url}/movie_ratings?movie_id=1")[0]

    def health(self):
        return request(f"{self.url}/healthz")[1]

    def assert_exact(self):
        """In the store, and in the memory of a web host that has been running all along."""
        self.wait_for_stream("at the end")
        assert_serves(self.site.queries.live(), MOVIES, self.votes)
        counts = {movie_id: sum(histogram) for movie_id, histogram in histograms_of(self.votes).items()}
        for min_votes in 1, 2:
            served = request(f"{self.url}/api/rankings?limit=100&min_votes={min_votes}")[1]["results"]
            assert {row["movie_id"]: row["count"] for row in served} == counts


def kill(process):
    process.kill()
    wait_until(lambda: not is_alive(process), "a process to die")


def python_without_the_checkout(folder):
    """An interpreter that has reelrank's dependencies but not reelrank: -S skips the hook of an editable install."""
    script = folder / "python"
    libraries = sysconfig.get_path("purelib")
    script.write_text(f'#!/bin/sh\nPYTHONPATH="$PYTHONPATH:{libraries}" exec "{sys.executable}" -S "$@"\n')
    script.chmod(0o755)
    assert subprocess.run([script, "-c", "import pyarrow"], cwd=folder).returncode == 0
    assert subprocess.run([script, "-c", "import reelrank"], cwd=folder, capture_output=True).returncode == 1
    return script
