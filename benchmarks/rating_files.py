"""Made-up files in MovieLens's layout, with the proportions of its 25M edition."""

import csv
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow.csv import CSVWriter, WriteOptions

MOVIES = 80_000
RATINGS_A_USER = 125

GENRES = ["Action", "Adventure", "Comedy", "Crime", "Drama", "Fantasy", "Horror", "Romance", "Sci-Fi", "Thriller"]
_CHUNK_ROWS = 1_000_000
_YEAR_2000, _YEAR_2024 = 946_684_800, 1_704_067_200
_SCHEMA = pa.schema({"userId": pa.int64(), "movieId": pa.int64(), "rating": pa.float64(), "timestamp": pa.int64()})


def write_files(folder: Path, ratings: int) -> Path:
    folder.mkdir(parents=True)
    random = np.random.default_rng(0)
    with (folder / "movies.csv").open("w") as movies_file, (folder / "links.csv").open("w") as links_file:
        movies, links = csv.writer(movies_file), csv.writer(links_file)
        movies.writerow(["movieId", "title", "genres"])
        links.writerow(["movieId", "imdbId", "tmdbId"])
        for movie in range(1, MOVIES + 1):
            genres = random.choice(GENRES, random.integers(1, 4), replace=False)
            movies.writerow([movie, f"Picture {movie} ({random.integers(1930, 2024)})", "|".join(genres)])
            links.writerow([movie, f"{100_000 + movie:07d}", movie])

    with CSVWriter(folder / "ratings.csv", _SCHEMA, write_options=WriteOptions(quoting_header="none")) as file:
        for start in range(0, ratings, _CHUNK_ROWS):
            rows = np.arange(start, min(start + _CHUNK_ROWS, ratings))
            # Zipf's law with a flattened head. A few of each user's ratings land on a movie that they have rated.
            movies = (20 * (1 + MOVIES / 20) ** random.random(len(rows))).astype(np.int64) - 19
            stars = np.clip(np.round(random.normal(3 + movies % 11 / 10, 1) * 2) / 2, 0.5, 5)
            times = random.integers(_YEAR_2000, _YEAR_2024, len(rows))
            file.write_table(pa.table([1 + rows // RATINGS_A_USER, movies, stars, times], schema=_SCHEMA))
    return folder
