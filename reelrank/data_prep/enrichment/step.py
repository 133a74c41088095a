"""What an enrichment step is. Third-party steps import from here; docs/reference/python.md has an example."""

from collections.abc import Mapping
from typing import Literal, Protocol

Subject = Literal["movie", "user"]


class InvalidAnswer(Exception):
    """The source answered, but not usably. The id is asked about a few more times, and then no more."""


class Step(Protocol):
    @property
    def subject(self) -> Subject: ...

    def look_up(self, subject_id: str) -> Mapping[str, object] | None:
        """Its fields as JSON values, or None if the source does not know it. Called from several threads.

        Any exception but `InvalidAnswer` is an outage, and the id is asked about again in the next run.
        """
