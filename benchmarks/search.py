"""How often search finds a movie first, and how often it opens the page of a wrong one.

python -m benchmarks.search  # on the movies of the home that the environment names, which it only reads
"""

import random
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import click
import numpy as np
from babel import Locale

from reelrank.app import load_settings, open_runtime
from reelrank.domain.movies import Movie
from reelrank.serving.catalogue.movie_fields import MovieFields
from reelrank.serving.catalogue.title_index import TitleIndex
from reelrank.serving.catalogue.title_search import TitleSearch

_BEST_KNOWN = 3000
_OF_EACH_KIND = 60
_DIGITS = {"II": "2", "III": "3", "IV": "4", "V": "5", "Two": "2", "Three": "3", "Four": "4", "Seven": "7", "Ten": "10"}
_WORDS = {"Dr.": "Doctor", "Mr.": "Mister", "Vol.": "Volume", "vs.": "versus", "&": "and", "Part": "Pt", "St.": "Saint"}
# The years of each series' films, as MovieLens has them.
_SERIES = {
    "alien": (1979, 1986, 1992, 1997),
    "american pie": (1999, 2001, 2003),
    "austin powers": (1997, 1999, 2002),
    "avengers": (2012, 2015, 2018),
    "back to the future": (1985, 1989, 1990),
    "batman": (1989, 1992, 1995, 1997),
    "blade": (1998, 2002, 2004),
    "bourne": (2002, 2004, 2007, 2012),
    "bridget jones": (2001, 2004),
    "captain america": (2011, 2014, 2016),
    "die hard": (1988, 1990, 1995, 2007, 2013),
    "fast and furious": (2001, 2003, 2006, 2009, 2011, 2013),
    "godfather": (1972, 1974, 1990),
    "harry potter": (2001, 2002, 2004, 2005, 2007, 2009, 2010, 2011),
    "hobbit": (2012, 2013, 2014),
    "hunger games": (2012, 2013, 2014, 2015),
    "ice age": (2002, 2006, 2009, 2012),
    "indiana jones": (1981, 1984, 1989, 2008),
    "jurassic park": (1993, 1997, 2001),
    "lord of the rings": (2001, 2002, 2003),
    "mad max": (1979, 1981, 1985, 2015),
    "madagascar": (2005, 2008, 2012),
    "matrix": (1999, 2003),
    "mission impossible": (1996, 2000, 2006, 2011, 2015),
    "naked gun": (1988, 1991, 1994),
    "narnia": (2005, 2008, 2010),
    "night at the museum": (2006, 2009, 2014),
    "pirates of the caribbean": (2003, 2006, 2007, 2011, 2017),
    "resident evil": (2002, 2004, 2007, 2010, 2012),
    "rocky": (1976, 1979, 1982, 1985, 1990, 2006),
    "shrek": (2001, 2004, 2007, 2010),
    "star trek": (1979, 1982, 1984, 1986, 1989, 1991, 1994, 1996, 1998, 2002),
    "star wars": (1999, 2002, 2005, 1977, 1980, 1983, 2015, 2017),
    "terminator": (1984, 1991, 2003, 2009, 2015),
    "thor": (2011, 2013, 2017),
    "transformers": (2007, 2009, 2011, 2014),
    "underworld": (2003, 2006, 2009, 2012),
    "x-men": (2000, 2003, 2006),
}
_UNSPACED_LANGUAGES = ("ja", "zh", "ko", "th")
_SPACED_LANGUAGES = ("hi", "ta", "bn", "ar", "he", "ru", "el")


class _Trial(NamedTuple):
    query: str
    right: set[str]  # the ids of the movies that it may mean
    absent: str | None = None  # the id of one to search without


def _swapped(words: dict[str, str], title: str) -> str:
    both_ways = {after: before for before, after in reversed(words.items())} | words
    return re.sub(r"[^\s:,]+", lambda word: both_ways.get(word[0], word[0]), title)


def _with_a_slip(title: str) -> str:
    return re.sub(r"(?<=[a-z]{2})([a-z])([a-z])(?=[a-z])", r"\2\1", title, count=1)


_TYPINGS: dict[str, Callable[[Movie], str]] = {
    "joined words": lambda movie: re.sub(r"(?<=\w)[- ](?=\w)", "", movie.title.removeprefix("The "), count=1),
    "numerals": lambda movie: _swapped(_DIGITS, movie.title),
    "abbreviations": lambda movie: _swapped(_WORDS, movie.title),
    "a year off by one": lambda movie: f"{movie.title} {movie.year + (-1) ** len(movie.title) if movie.year else ''}",
    "no subtitle": lambda movie: f"{movie.title.partition(':')[0]} {movie.year}" if ":" in movie.title else movie.title,
    "two letters swapped": lambda movie: _with_a_slip(movie.title),
}


def _retyped(known: list[Movie], typed: Callable[[Movie], str], rng: random.Random) -> Iterator[_Trial]:
    changed = [movie for movie in known if typed(movie) not in (movie.title, movie.title.removeprefix("The "))]
    for movie in rng.sample(changed, min(len(changed), _OF_EACH_KIND)):
        yield _Trial(typed(movie).lower(), {movie.movie_id})


def _sequels(movies: list[Movie]) -> Iterator[_Trial]:
    """`movies` has the best known last."""
    for series, years in _SERIES.items():
        words = {word for word in series.split() if word not in ("the", "and")}
        by_year = {one.year: one for one in movies if all(word in " ".join(one.all_titles).lower() for word in words)}
        for number, year in enumerate(years, start=1):
            if year in by_year:
                yield _Trial(f"{series} {number}", {by_year[year].movie_id})


def _absent(missing: Iterable[Movie], movies: list[Movie], *, with_year: bool) -> Iterator[_Trial]:
    """Another movie that has the very title, and the year if one is typed, is a right answer."""
    namesakes: dict[str, list[Movie]] = {}
    for movie in movies:
        for title in movie.all_titles:
            namesakes.setdefault(title.lower(), []).append(movie)
    for movie in missing:
        right = {one.movie_id for one in namesakes[movie.title.lower()] if not with_year or one.year == movie.year}
        yield _Trial(f"{movie.title} ({movie.year})" if with_year else movie.title, right, movie.movie_id)


def _place_names(languages: Iterable[str]) -> list[Movie]:
    """MovieLens has hardly a title in another script, so the names of countries and languages stand in."""
    names = {name for code in map(Locale, languages) for name in (*code.territories.values(), *code.languages.values())}
    return [Movie(name, name) for name in sorted(names) if "(" not in name]


def _stretches(sample: list[Movie], movies: list[Movie]) -> Iterator[_Trial]:
    for stretch in (movie.title[1:4] for movie in sample if len(movie.title) > 4):
        if not stretch.isalpha() or stretch.isascii():
            continue
        holders = {movie.movie_id for movie in movies if stretch in movie.title}
        yield _Trial(stretch, {stretch} & holders or holders)


def _report(kind: str, search: TitleSearch, trials: Iterable[_Trial]) -> None:
    tried = present = first = wrong = 0
    for query, right, absent in trials:
        among = None if absent is None else np.arange(len(search.fields.movies)) != search.fields.places[absent]
        found = {key: is_exact for key, is_exact in search.search(query, among).items() if key != absent}
        exact = [key for key in found if found[key]]
        is_first, is_wrong = next(iter(found), None) in right, len(exact) == 1 and exact[0] not in right
        tried, present, first, wrong = tried + 1, present + (not absent), first + is_first, wrong + is_wrong
        if is_wrong or not (is_first or absent):
            best = [
                (movie.title, movie.year) for key in (exact or list(found))[:1] if (movie := search.fields.get(key))
            ]
            click.echo(f"  {query!r} {'opens' if is_wrong else 'finds'} {best}", err=True)
    click.echo(f"{kind}: {tried} typed, {f'{first} found first, ' if present else ''}{wrong} open a wrong page")


@click.command()
@click.option("--seed", default=0)
def main(seed: int) -> None:
    """Finding a better-known movie of the same title counts as a miss."""
    rng = random.Random(seed)
    with open_runtime(load_settings()) as runtime:
        view = runtime.queries.live()
        search = view.follower.title_search(table := view.table())
        movies = [table.fields.movies[place] for place in table.counts.argsort(kind="stable")]
    known = movies[-_BEST_KNOWN:]
    for kind, typed in _TYPINGS.items():
        _report(kind, search, _retyped(known, typed, rng))
    _report("sequels by number", search, _sequels(movies))
    _report("absent titles", search, _absent(known, movies, with_year=False))
    _report("absent titles with their year", search, _absent(known, movies, with_year=True))

    fields = MovieFields(movies := _place_names(_UNSPACED_LANGUAGES + _SPACED_LANGUAGES))
    index = TitleIndex.of(movies, [rng.randrange(100) for _ in movies]).placed(fields.places)
    search, sample = TitleSearch(index, TitleIndex.of([], []), fields), rng.sample(movies, 1000)
    _report("other scripts", search, (_Trial(movie.title, {movie.movie_id}) for movie in sample))
    unspaced = rng.sample(_place_names(_UNSPACED_LANGUAGES), 1000)
    _report("other scripts, three signs from within", search, _stretches(unspaced, movies))
    _report("other scripts, absent titles", search, _absent(sample, movies, with_year=False))


if __name__ == "__main__":
    main()
