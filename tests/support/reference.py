"""What a batch should make of any events, in plain Python that shares nothing with the stream's."""

import json
import struct
from collections import defaultdict
from copy import deepcopy
from datetime import date, timedelta

import msgspec

from reelrank.domain.events import Ban, Edit, Event, Profile
from reelrank.domain.movies import MovieState
from reelrank.domain.standing import Standing
from reelrank.serving.schema.row_keys import row_key

SECTIONS = {
    **dict.fromkeys(["rating", "withdrawal"], "votes"),
    **dict.fromkeys(["watch", "unwatch"], "watches"),
    **dict.fromkeys(["watchlist", "unwatchlist"], "watchlist"),
    **dict.fromkeys(["dismiss", "undismiss"], "dismissed"),
}


def only(kind, events):
    return [event for event in events if isinstance(event, kind)]


def paths(fields):
    for name, value in fields.items():
        yield from (
            ((f"{name}.{key}", one) for key, one in value.items()) if isinstance(value, dict) else [(name, value)]
        )


def movie_states(movies, events, loaded_ms=None):
    """By id. Without `movies` there is no catalogue."""
    states = {movie.movie_id: deepcopy(msgspec.structs.asdict(movie)) | {"changed": {}} for movie in movies}
    for movie in movies if loaded_ms else ():
        stated = {name for name, _ in paths(msgspec.to_builtins(movie))} - {"movie_id", "shares_imdb_id"}
        states[movie.movie_id]["changed"] = dict.fromkeys(stated, 2 * loaded_ms)
    changes = [
        (edit.time_ms, name, value, edit.movie_id) for edit in only(Edit, events) for name, value in paths(edit.fields)
    ]
    for time_ms, name, value, movie_id in sorted(
        changes, key=lambda one: (one[0], json.dumps(one[2], separators=",:"))
    ):
        state = states.setdefault(movie_id, {"movie_id": movie_id, "changed": {}})
        state["changed"][name] = 2 * time_ms + 1
        field, _, key = name.partition(".")
        if not key:
            state[name] = value
        elif value is None:
            state.get(field, {}).pop(key, None)
        else:
            state.setdefault(field, {})[key] = value
        if name == "imdb_id":
            state["shares_imdb_id"] = value is not None
    if not movies:
        used = {event.movie_id for event in only(Event, events) if event.type in ("rating", "watch")}
        for movie_id in used | states.keys():
            states.setdefault(movie_id, {"movie_id": movie_id}).setdefault("title", movie_id)
    return {movie_id: MovieState(**state) for movie_id, state in states.items()}


def ban_versions(events):
    in_order = sorted(only(Ban, events), key=lambda ban: (ban.time_ms, not ban.banned))
    return {ban.user_id: ban.time_ms * 256 + 255 * (not ban.banned) for ban in in_order}


def histories(events, aliases, scale):
    """The winning version of each movie, by user and section."""
    found = defaultdict(dict)
    for event in only(Event, events):
        is_removal = event.type == "withdrawal" or event.type.startswith("un")
        code = 255 if is_removal else 0 if event.rating is None else scale.ratings.index(event.rating)
        own, movie_id = found[event.user_id, SECTIONS[event.type]], aliases.get(event.movie_id, event.movie_id)
        own[movie_id] = max(own.get(movie_id, 0), event.time_ms * 256 + code)
    return found


def counted_votes(users_histories, bans):
    """Each as its movie, its time and its steps above the lowest rating."""
    for (user_id, section), versions in users_histories.items():
        if section == "votes" and bans.get(user_id, 255) % 256 == 255:
            yield from ((movie, *divmod(version, 256)) for movie, version in versions.items() if version % 256 != 255)


def histograms(users_histories, bans, scale):
    found = defaultdict(lambda: [0] * scale.levels)
    for movie_id, _, steps in counted_votes(users_histories, bans):
        found[movie_id][steps] += 1
    return found


def timeline_rows(users_histories, bans, first_day):
    found, epoch = defaultdict(lambda: defaultdict(list)), date(1970, 1, 1)
    for movie_id, time_ms, steps in counted_votes(users_histories, bans):
        day = epoch + timedelta(milliseconds=time_ms)
        found[row_key("months", movie_id)][(day.replace(day=1) - epoch).days].append(steps)
        if (day - epoch).days >= first_day:
            found[row_key("days", movie_id)][(day - epoch).days].append(steps)
    return {
        key: b"".join(struct.pack("<3I", start, len(votes), sum(votes)) for start, votes in sorted(periods.items()))
        for key, periods in found.items()
    }


def profiles(events):
    """By user and field: a stamp, and the value as JSON."""
    said = [
        (2 * event.time_ms + 1, value is None, json.dumps(value, ensure_ascii=False), event.user_id, name)
        for event in only(Profile, events)
        for name, value in event.fields.items()
    ]
    found = defaultdict(dict)
    for stamp, _, value, user_id, name in sorted(said):
        found[user_id][name] = stamp, value
    return found


def standings(users_profiles, bans, fields, shard):
    needed = {*fields, "birth_year"} if "age" in fields else fields
    return {
        user_id: Standing(
            bans.get(user_id),
            {name: one for name, one in users_profiles.get(user_id, {}).items() if name in needed or not shard},
        )
        for user_id in {*users_profiles, *bans}
    }


def segment_of(profile, field, year):
    values = {name: json.loads(value) for name, (_, value) in profile.items() if value != "null"}
    if field != "age":
        return None if field not in values else values[field] if isinstance(values[field], str) else profile[field][1]
    ages = {"age": values.get("age"), "birth_year": year - values.get("birth_year", 9999)}
    known = [(profile[name][0], name) for name, age in ages.items() if isinstance(age, str) or age in range(131)]
    if not known or isinstance(age := ages[max(known)[1]], str):
        return age if known else None
    names = ["under 18", "18-24", "25-34", "35-44", "45-54", "55-64", "65 and over"]
    return names[0 if age < 18 else min(6, (age - 5) // 10)]


def breakdown_rows(users_histories, users_profiles, bans, segmenting, scale):
    found = defaultdict(lambda: defaultdict(lambda: [0] * scale.levels))
    for (user_id, section), versions in users_histories.items():
        profile = users_profiles.get(user_id, {})
        places = [(field, segment_of(profile, field, segmenting.year)) for field in segmenting.fields]
        for field, segment in places if bans.get(user_id, 255) % 256 == 255 else [("left out", "banned")]:
            for movie_id, version in versions.items():
                if section == "votes" and version % 256 != 255 and segment is not None:
                    found[row_key(field, movie_id)][segment][version % 256] += 1
    return {key: msgspec.msgpack.encode(dict(sorted(own.items()))) for key, own in found.items()}
