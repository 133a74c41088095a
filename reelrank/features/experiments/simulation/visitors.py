"""Made-up visitors for the demo. They browse and watch through the real site, and never rate."""

import random
import secrets
from collections import deque
from contextlib import suppress
from itertools import compress
from typing import Any

import requests

from reelrank.db.database import Database
from reelrank.domain.errors import ReelrankError
from reelrank.domain.events import EventType
from reelrank.eventlog.base import EventLog, Message
from reelrank.features.experiments import SIMULATION_FILE
from reelrank.settings import WebSettings
from reelrank.system.home import Home
from reelrank.webapp.auth.api_keys import create_key, keys_document, revoke_key
from reelrank.webapp.server import site_address

SIMULATED_PREFIX = "simulated-"  # of their user ids

_KEY_NAME = "simulated visitors"
_RETURNING_SHARE = 0.2
_FAULTY_SHARE = 0.02
_FIRST_WATCHES = 3
_CHANCE_IN_FAVOURITE_GENRE = 0.06  # of watching one recommended movie
_CHANCE_OTHERWISE = 0.002
_TIMEOUT_SECONDS = 10


class Visitors:
    """Each has a favourite genre, so a model that notices it earns more hits. Raises `OSError` if the site is down."""

    def __init__(self, settings: WebSettings, log: EventLog, database: Database) -> None:
        self._address = site_address(settings)
        self._log, self._database = log, database
        self._session = requests.Session()
        self._session.trust_env = False  # no proxy
        if settings.api_key:
            self._session.headers["Authorization"] = b"Bearer " + settings.api_key.get_secret_value().encode()
        self._random = random.Random()
        self._genres: dict[str, list[str]] = {}
        self._known: deque[tuple[str, str]] = deque(maxlen=200)
        self._arriving: deque[tuple[str, str]] = deque()

    def close(self) -> None:
        self._session.close()
        self._revoke_key()

    def visit(self) -> None:
        """One visitor arrives. An earlier one, whose first watches the stream has had time for, asks for a list."""
        self._make_key_if_needed()
        if not (genres := self._genres or self._read_genres()):
            return
        if self._known and self._random.random() < _RETURNING_SHARE:
            self._take_recommendations(*self._random.choice(self._known))
            return
        user_id, genre = SIMULATED_PREFIX + secrets.token_hex(6), self._random.choice(list(genres))
        self._watch(user_id, self._random.choices(genres[genre][:100], k=_FIRST_WATCHES))
        self._get("/movie_rankings", genre=genre)
        if self._random.random() < _FAULTY_SHARE:
            self._send_faulty_event(user_id)
        self._arriving.append((user_id, genre))
        if len(self._arriving) > 20:
            self._known.append(self._arriving.popleft())
            self._take_recommendations(*self._known[-1])

    def _make_key_if_needed(self) -> None:
        """Only the hashes of named keys are stored. A site without keys gets none, since that would close it."""
        if "Authorization" not in self._session.headers and keys_document(self._database).read():
            self._revoke_key()  # of a demo that was killed
            self._session.headers["Authorization"] = f"Bearer {create_key(self._database, _KEY_NAME, 'write')}"

    def _revoke_key(self) -> None:
        with suppress(ReelrankError):  # they may have had none
            revoke_key(self._database, _KEY_NAME)

    def _take_recommendations(self, user_id: str, genre: str) -> None:
        listed = [movie["movie_id"] for movie in self._results(f"/api/users/{user_id}/recommendations")]
        chances = [_CHANCE_IN_FAVOURITE_GENRE if one in self._genres[genre] else _CHANCE_OTHERWISE for one in listed]
        self._watch(user_id, list(compress(listed, (self._random.random() < chance for chance in chances))))

    def _read_genres(self) -> dict[str, list[str]]:
        for genre in self._results("/api/genres")[:30] or ["ALL"]:
            if movies := self._results("/api/rankings", genre=genre, limit=1000):
                self._genres[genre] = [movie["movie_id"] for movie in movies]
        return self._genres

    def _watch(self, user_id: str, movie_ids: list[str]) -> None:
        if watches := [{"user_id": user_id, "movie_id": movie_id} for movie_id in movie_ids]:
            url = f"{self._address}/api/watches"
            self._session.post(url, json=watches, timeout=_TIMEOUT_SECONDS).raise_for_status()

    def _send_faulty_event(self, user_id: str) -> None:
        """Straight to the log, as a producer with a bug would. It ends in the quarantine."""
        ending = self._random.choice(['"movie_id": ""}', '"movie_id": "1", "time_ms": -1}', '"movie_'])
        payload = f'{{"type": "{EventType.WATCH}", "user_id": "{user_id}", {ending}'
        self._log.append([Message(user_id.encode(), payload.encode())])

    def _results(self, path: str, **query: Any) -> list[Any]:
        results: list[Any] = self._get(path, **query).json()["results"]
        return results

    def _get(self, path: str, **query: Any) -> requests.Response:
        response = self._session.get(self._address + path, params=query, timeout=_TIMEOUT_SECONDS)
        response.raise_for_status()
        return response


def mark_simulated(home: Home) -> None:
    """For good: their impressions and watches stay in the home after they have gone."""
    note = f"Users whose ids begin with {SIMULATED_PREFIX} were made up by `reelrank demo`.\n"
    (home.root / SIMULATION_FILE).write_text(note)
