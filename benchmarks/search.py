"""How often search finds a movie first, over generated ways of typing real titles.

python -m benchmarks.search  # on the movies of the home that the environment names, which it only reads
"""

import random
import re
from collections import Counter
from collections.abc import Callable

import click

from reelrank.app import load_settings, open_runtime
from reelrank.domain.movies import Movie

_BEST_KNOWN = 3000
_OF_EACH_KIND = 60
_DIGITS = {"II": "2", "III": "3", "IV": "4", "V": "5", "Two": "2", "Three": "3", "Four": "4", "Seven": "7", "Ten": "10"}
_WORDS = {"Dr.": "Doctor", "Mr.": "Mister", "Vol.": "Volume", "vs.": "versus", "&": "and", "Part": "Pt", "St.": "Saint"}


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


@click.command()
@click.option("--seed", default=0)
def main(seed: int) -> None:
    """Finding a better-known movie of the same title counts as a miss."""
    with open_runtime(load_settings()) as runtime:
        view, rng, found, tried = runtime.queries.live(), random.Random(seed), Counter[str](), Counter[str]()
        table = view.table()
        known = [table.fields.movies[place] for place in table.counts.argsort()[-_BEST_KNOWN:]]
        for kind, typed in _TYPINGS.items():
            changed = [movie for movie in known if typed(movie) not in (movie.title, movie.title.removeprefix("The "))]
            for movie in rng.sample(changed, min(len(changed), _OF_EACH_KIND)):
                query = typed(movie).lower()
                first = [rated.movie for rated in view.search(query, 1)]
                tried[kind] += 1
                if first and first[0].movie_id == movie.movie_id:
                    found[kind] += 1
                else:
                    click.echo(
                        f"  {query!r} for {movie.title} ({movie.year}): {[one.title for one in first]}", err=True
                    )
            click.echo(f"{kind}: {found[kind]} of {tried[kind]}")
        click.echo(f"found first: {found.total()} of {tried.total()}, {found.total() / tried.total():.1%}")


if __name__ == "__main__":
    main()
