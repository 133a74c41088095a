"""Which movie "harry potter 2" means. A catalogue does not know its series, so titles, years and votes must tell."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, dropwhile
from typing import NamedTuple

from reelrank.domain.movies import Movie
from reelrank.domain.titles import parts_of, shortened, without_article
from reelrank.serving.catalogue.title_index import Fit, Name

_NUMBER = r"(?:(?:pt|vol|ep|chapter) )?([1-9]\d?|i)\b"
_NUMBERED, _LEADING_NUMBER = re.compile(rf"(.+?) {_NUMBER}"), re.compile(_NUMBER)
_FILLERS = {"the", "and"}
_HIGHEST_NUMBER = 10  # Ocean's Eleven is not the eleventh
_FEWEST_VOTES = 0.03  # as a share of the best known's: with fewer, a namesake is not counted
_FEWEST_VOTES_OF_FIRST = 0.15  # a film that got a sequel is well known
_REMAKE_YEARS = 10


class Sequel(NamedTuple):
    series: str
    number: int
    may_be_unfinished: bool  # "life i" is on its way to Life Is Beautiful, but "rocky i" is not


class _Member(NamedTuple):
    name: Name
    number: int | None  # that its title gives it
    is_plain: bool  # nothing follows the series' name but a number or a subtitle


def sequel_in(text: str) -> Sequel | None:
    """Of a normalised text that ends in a number."""
    if (match := _NUMBERED.fullmatch(shortened(text))) and (words := _words(without_article(match[1]))):
        return Sequel(" ".join(words), _value(match[2]), text.endswith((" i", " v", " x")))
    return None


def series_fits(sequel: Sequel, names: Iterable[Name], movie_of: Callable[[str], Movie | None]) -> dict[Name, Fit]:
    """The members of the series among `names`. One whose title has no number is the next after the one before it."""
    members = _in_order(sequel.series, list(_members(sequel.series, names, movie_of)))
    if sequel.may_be_unfinished and not any(member.number for member in members):
        return {}
    meant = [member for member in members if member.number == sequel.number]
    if not meant:
        stated = [member.number if (member.number or 0) <= _HIGHEST_NUMBER else None for member in members]
        _, *numbers = accumulate(stated, lambda before, own: own or before + 1, initial=0)
        meant = [member for member, number in zip(members, numbers, strict=True) if number == sequel.number][:1]
    return {member.name: Fit.SEQUEL if member in meant else Fit.SERIES for member in members}


def _members(series: str, names: Iterable[Name], movie_of: Callable[[str], Movie | None]) -> Iterator[_Member]:
    main_first = sorted(names, key=lambda name: not name.is_main)
    for movie_id, name in {name.movie_id: name for name in reversed(main_first)}.items():
        if (movie := movie_of(movie_id)) and movie.is_listed:
            titles = dict.fromkeys(form for title in movie.all_titles for form in (title.replace("-", ""), title))
            if found := [mention for title in titles for mention in _mentions(series, title)]:
                number = next((number for number, _ in reversed(found) if number), None)
                yield _Member(name, number, any(is_plain for _, is_plain in found))


def _mentions(series: str, title: str) -> Iterator[tuple[int | None, bool]]:
    """The number and plainness of each place where the title has the series' name, or its plural, as in Aliens."""
    main, *subtitles = parts_of(title) or [""]
    parts = [_words(shortened(part)) for part in (without_article(main), *subtitles)]
    words, edges = [word for part in parts for word in part], {0, *accumulate(map(len, parts))}
    joined = series.replace(" ", "")
    for start in range(len(words)):
        for end, stretch in enumerate(accumulate(words[start:]), start + 1):
            if stretch in (joined, f"{joined}s"):
                number = _LEADING_NUMBER.match(" ".join(words[end:]))
                # It may also end a part, as in Live Free or Die Hard, but a title's last word alone says too little.
                if start in edges or (end in edges and (end - start > 1 or end < len(words))):
                    yield _value(number[1]) if number else None, start in edges and (end in edges or bool(number))
            if not joined.startswith(stretch):
                break


def _in_order(series: str, members: list[_Member]) -> list[_Member]:
    """Oldest first, without the namesakes that are little known or came before the series."""
    most = max((member.name.votes for member in members), default=0)
    known = [member for member in members if member.number or member.name.votes >= _FEWEST_VOTES * most]
    known.sort(key=lambda member: (member.name.year or 9999, member.number or 0, -member.name.votes))
    known = list(dropwhile(lambda member: member.name.votes < _FEWEST_VOTES_OF_FIRST * most, known))
    plain = list(dropwhile(lambda member: not member.is_plain, known))
    if plain and _words(without_article(shortened(plain[0].name.text))) == series.split():
        known = plain  # Rocky starts its series, and not The Rocky Horror Picture Show
    return known[1:] if len(known) > 2 and _is_remade(known[0], known[1]) else known


def _is_remade(first: _Member, second: _Member) -> bool:
    years = (second.name.year or 0) - (first.name.year or 0)
    return years >= _REMAKE_YEARS and first.name.votes <= second.name.votes and not (first.number or second.number)


def _words(text: str) -> list[str]:
    return [word for word in text.split() if word not in _FILLERS]


def _value(number: str) -> int:
    return 1 if number == "i" else int(number)
