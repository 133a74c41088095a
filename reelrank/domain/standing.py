"""A user's standing: all that decides where their votes are counted. hql/2_votes/ says the same in HQL.

When it changes, the stream takes their votes out of the counts that they were in, and puts them into the others.
"""

from collections.abc import Container, Mapping
from functools import cached_property, lru_cache
from typing import Self

import msgspec
from msgspec.structs import replace

from reelrank.domain.events import Ban, Profile
from reelrank.domain.profiles import AGE_BANDS, MAX_AGE, Value, whole_number
from reelrank.domain.votes import is_present, version_time_ms

MOST_FIELDS = 500  # that are served of one profile, besides those that votes are counted by
MOST_SEGMENTS = 1000  # of one field
_FEW_SEGMENTS = 50

Segment = tuple[str, str]  # a field, and the value that its users have
Stated = tuple[int, str]  # a stamp, as a movie's fields have, and a value as JSON

# The votes that do not count are counted apart, as if by one more field. No field's name has a space.
LEFT_OUT = "left out"
BANNED: Segment = LEFT_OUT, "banned"
EXCLUDED: Segment = LEFT_OUT, "excluded"

_CLEARED = "null"


class Standing(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """Each part keeps the greatest of what it was told, so the order of events does not matter."""

    ban: int | None = None  # the version of their latest ban or unban
    fields: dict[str, Stated] = {}  # their profile, with the fields that were cleared
    excluded: dict[str, int] = {}  # by movie id, the version of their excluded rating, if no later vote counts

    @property
    def is_banned(self) -> bool:
        return is_present(self.ban)

    def profile(self) -> dict[str, Value]:
        return {name: msgspec.json.decode(value) for name, (_, value) in self.fields.items() if value != _CLEARED}

    def after(self, event: Ban | Profile) -> Self:
        if isinstance(event, Ban):
            return replace(self, ban=max(event.version, self.ban or 0))
        fields = dict(self.fields)
        for name, value in event.fields.items():
            stated = 2 * event.time_ms + 1, msgspec.json.encode(value).decode()
            fields[name] = max(stated, fields.get(name, stated), key=lambda one: (one[0], one[1] == _CLEARED, one[1]))
        return replace(self, fields=fields)

    def with_excluded(self, versions: Mapping[str, int], counted: Mapping[str, int]) -> Self:
        """Both are by movie id. A rating that a `counted` vote has replaced would not count anyway."""
        latest = self.excluded | {key: max(version, self.excluded.get(key, -1)) for key, version in versions.items()}
        return replace(self, excluded={key: own for key, own in latest.items() if own > counted.get(key, -1)})

    def since(self, erased_ms: int) -> "Standing":
        """What an erasure at that time leaves."""
        return Standing(
            self.ban if self.ban is not None and version_time_ms(self.ban) > erased_ms else None,
            {name: stated for name, stated in self.fields.items() if stated[0] // 2 > erased_ms},
            {movie_id: version for movie_id, version in self.excluded.items() if version_time_ms(version) > erased_ms},
        )

    def with_fields(self, kept: Container[str], others: int) -> Self:
        """With those, and so many of the others as were set last."""
        if len(self.fields) <= others:
            return self
        by_age = sorted((-stamp, name) for name, (stamp, _) in self.fields.items() if name not in kept)
        dropped = {name for _, name in by_age[others:]}
        return replace(self, fields={name: stated for name, stated in self.fields.items() if name not in dropped})


NO_STANDING = Standing()


class Segmenting(msgspec.Struct, frozen=True, dict=True):
    """The fields of a profile that a generation counts votes by."""

    fields: tuple[str, ...] = ()
    year: int = 0  # ages are those that people reach in it

    @cached_property
    def sources(self) -> set[str]:
        """The fields that those come from."""
        return {*self.fields, *(["birth_year"] if "age" in self.fields else [])}

    def segments_of(self, standing: Standing) -> tuple[Segment, ...]:
        """Where the user's votes are counted. Unless that is `BANNED`, they are also among everybody's."""
        if standing.is_banned:
            return (BANNED,)
        segments = []
        for field in self.fields:
            stated = standing.fields.get(field)
            value = self._age_band(standing) if field == "age" else _as_text(stated[1]) if stated else None
            if value is not None:
                segments.append((field, value))
        return tuple(segments)

    def _age_band(self, standing: Standing) -> str | None:
        """By whichever of the two was set later, and on a tie by the year of birth."""
        bands = [
            (stated[0], field, band)
            for field in ("age", "birth_year")
            if (stated := standing.fields.get(field)) and (band := _band(field, stated[1], self.year))
        ]
        return max(bands)[2] if bands else None


def refusal(field: str, segments: int, users: int) -> str | None:
    """Why votes may not be counted by a field that has so many values among so many users."""
    if segments > MOST_SEGMENTS:
        why = f"a field may have {MOST_SEGMENTS:,}"
    elif segments > _FEW_SEGMENTS and 3 * segments > 2 * users:
        why = "most have one to themselves"
    else:
        return None
    return f"{field} has so many values that it names people: {segments:,} among {users:,} users, and {why}"


@lru_cache(4 * MOST_SEGMENTS)
def _as_text(value: str) -> str | None:
    return None if value == _CLEARED else msgspec.json.decode(value, type=str) if value.startswith('"') else value


@lru_cache(MOST_SEGMENTS)
def _band(field: str, value: str, year: int) -> str | None:
    text = _as_text(value) or ""
    if (number := whole_number(text)) is None:
        return text if field == "age" and text in AGE_BANDS else None
    if not 0 <= (age := number if field == "age" else year - number) <= MAX_AGE:
        return None
    return next(band for band, youngest in reversed(AGE_BANDS.items()) if age >= youngest)
