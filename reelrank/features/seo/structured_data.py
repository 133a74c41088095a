"""A movie in the terms of schema.org."""

from typing import Any

from reelrank.domain.scale import Scale
from reelrank.webapp.movies import MovieDetails

_SCHEMA_TYPES = {"movie": "Movie", "series": "TVSeries", "episode": "TVEpisode"}
_CAST = 10  # as many as the page names


def structured_data(movie: MovieDetails, scale: Scale, address: str, shown_average: str | None) -> dict[str, Any]:
    """It holds only what the page shows too, as search engines require."""
    rating = shown_average and {
        "@type": "AggregateRating",
        "ratingValue": float(shown_average),
        "ratingCount": movie.count,
        "worstRating": scale.minimum,
        "bestRating": scale.maximum,
    }
    properties = {
        "@context": "https://schema.org",
        "@type": _SCHEMA_TYPES.get(movie.type, "CreativeWork"),
        "url": address,
        "name": movie.title,
        "description": movie.overview,
        "image": movie.poster_url,
        "genre": movie.genres,
        "datePublished": movie.release_date or (movie.year and f"{movie.year:04d}"),
        "duration": movie.runtime and f"PT{movie.runtime}M",
        "director": _people(movie.directors),
        "actor": _people(movie.cast[:_CAST]),
        "sameAs": movie.imdb_id and f"https://www.imdb.com/title/{movie.imdb_id}/",
        "aggregateRating": rating,
    }
    return {name: value for name, value in properties.items() if value}


def _people(names: list[str]) -> list[dict[str, str]]:
    return [{"@type": "Person", "name": name} for name in names]
