"""The built-in sample: real films and a few series, with ratings and profiles that are generated.

sample_films.csv lists the films, best known first. Its `appeal` is an invented figure that a film's ratings centre on.
The other columns are facts: `language` is the main original one, and `best_picture` whether it won that Academy Award.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from reelrank.domain.scale import HALF_STARS
from reelrank.system.files import write_atomically

_SEED = 2010
_USERS = 750
_FIRST_SECOND, _END_SECOND = 1_262_304_000, 1_577_836_800  # 2010 to 2019
_YEAR_SECONDS = 365 * 86_400
_FACTS = {"language": "attributes.language", "best_picture": "attributes.best_picture", "german": "titles.de"}
_COUNTRY_SHARES = {"US": 28, "GB": 16, "DE": 14, "IN": 12, "FR": 10, "BR": 9, "JP": 7, "SE": 4}

ATTRIBUTES = ["language", "best_picture"]  # that its movies have
SEGMENTS = ["country", "age"]  # that its profiles have


def write_sample(folder: Path) -> Path:
    """Write movies.csv, links.csv and ratings.csv as MovieLens has them, facts.csv and users.csv, the same every time.

    Returns `folder`.
    """
    films = pd.read_csv(Path(__file__).with_name("sample_films.csv"), dtype={"year": str, "imdb": str})
    films["movieId"] = films.index + 1
    ratings, tastes = _generated_ratings(films)
    tables = {
        "movies.csv": films.assign(title=films["title"] + " (" + films["year"] + ")")[["movieId", "title", "genres"]],
        "links.csv": films.assign(imdbId=films["imdb"], tmdbId="")[["movieId", "imdbId", "tmdbId"]].dropna(),
        "facts.csv": films.rename(columns=_FACTS)[["movieId", "type", *_FACTS.values()]],
        "ratings.csv": ratings,
        "users.csv": _generated_profiles(tastes),
    }
    for name, table in tables.items():
        write_atomically(folder / name, table.to_csv(index=False, lineterminator="\n").encode())
    return folder


def _generated_profiles(tastes: NDArray[np.float64]) -> pd.DataFrame:
    """Countries and ages go with tastes a little, at random, so that segments differ."""
    random = np.random.default_rng(_SEED + 1)
    leanings = tastes @ random.normal(size=(tastes.shape[1], len(_COUNTRY_SHARES) + 1)) / np.sqrt(tastes.shape[1])
    pull = np.log(list(_COUNTRY_SHARES.values())) + 1.5 * leanings[:, 1:] + random.gumbel(size=leanings[:, 1:].shape)
    ages = 13 + random.lognormal(3 + 0.4 * leanings[:, 0], 0.4)
    return pd.DataFrame(
        {
            "userId": np.arange(len(tastes)) + 1,
            "country": np.array(list(_COUNTRY_SHARES))[pull.argmax(axis=1)],
            "age": ages.clip(max=85).astype(np.int64),
        }
    )


def _generated_ratings(films: pd.DataFrame) -> tuple[pd.DataFrame, NDArray[np.float64]]:
    """With each user's taste for each genre."""
    random = np.random.default_rng(_SEED)
    genres = films["genres"].str.get_dummies("|").to_numpy()
    tastes = random.normal(size=(_USERS, genres.shape[1]))
    liking = tastes @ (genres / np.sqrt(genres.sum(axis=1, keepdims=True))).T  # by user and film

    # People watch what is famous and what is to their taste. Gumbel noise makes the top few a weighted draw.
    fame = -1.3 * np.log(np.arange(len(films)) + 8)
    urge = fame + 0.7 * liking + random.gumbel(size=liking.shape)
    watched = np.clip(random.lognormal(3.5, 0.6, (_USERS, 1)), 5, 0.75 * len(films))
    users, movies = np.nonzero((-urge).argsort(axis=1).argsort(axis=1) < watched)

    generosity = random.normal(-0.1, 0.3, _USERS)
    opinion = films["appeal"].to_numpy()[movies] + 0.4 * liking[users, movies] + generosity[users]
    halves = np.round(2 * random.normal(opinion, 0.5)) / 2

    active = random.uniform(0.5, 4, _USERS) * _YEAR_SECONDS
    joined = random.uniform(_FIRST_SECOND, _END_SECOND - active)
    ratings = pd.DataFrame(
        {
            "userId": users + 1,
            "movieId": films["movieId"].to_numpy()[movies],
            "rating": halves.clip(HALF_STARS.minimum, HALF_STARS.maximum),
            "timestamp": (joined[users] + random.random(len(users)) * active[users]).astype(np.int64),
        }
    )
    return ratings, tastes
