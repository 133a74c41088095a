"""Compares what a store serves with a recomputation in exact fractions."""

from collections import defaultdict
from fractions import Fraction

import pytest

from reelrank.serving.catalogue.memory_ranking import RankingQuery
from tests.support.site import histograms_of, winning_votes


def whole_ranking(view, query, page_size=3):
    page = view.rankings(query, page_size)
    results = list(page.results)
    while page.next:
        page = view.rankings(query, page_size, page.next)
        results += page.results
    return results


def assert_serves(view, movies, votes):
    """`view` holds exactly the result of `votes` over the catalogue `movies`."""
    scale = view.generation.scale
    histograms = histograms_of(votes, scale)
    served = {rated.movie.movie_id: rated.histogram for rated in view.movies([movie.movie_id for movie in movies])}
    assert served == {movie.movie_id: histograms.get(movie.movie_id, [0] * scale.levels) for movie in movies}

    counts = {movie_id: sum(histogram) for movie_id, histogram in histograms.items()}
    means = {
        movie_id: sum(Fraction(rating) * n for rating, n in zip(scale.ratings, histogram, strict=True))
        / counts[movie_id]
        for movie_id, histogram in histograms.items()
    }
    for genre in {"ALL", *(genre for movie in movies for genre in movie.genres)}:
        members = [movie.movie_id for movie in movies if genre in ("ALL", *movie.genres)]
        for min_votes in 1, 2, 3:
            wanted = sorted(movie_id for movie_id in members if counts.get(movie_id, 0) >= min_votes)
            for by in "weighted", "average":
                worst = whole_ranking(view, RankingQuery(genre, "worst", by, min_votes))
                best = whole_ranking(view, RankingQuery(genre, "best", by, min_votes))
                assert [row.rank for row in best] == [row.rank for row in worst] == list(range(1, len(wanted) + 1))
                assert [row[1:] for row in best] == [row[1:] for row in worst[::-1]]
                assert sorted(row.movie.movie_id for row in worst) == wanted
                assert [row.score for row in worst] == sorted(row.score for row in worst)
                assert [row.votes for row in worst] == [counts[row.movie.movie_id] for row in worst]
            in_order = [means[row.movie.movie_id] for row in worst]
            assert in_order == sorted(in_order)
            assert [row.average for row in worst] == pytest.approx(in_order, abs=0.000001)

    histories = defaultdict(set)
    for (user, movie), (rating, time_ms) in winning_votes(votes).items():
        histories[user] |= set() if rating is None else {(movie, rating, time_ms)}
    assert {user: set(view.votes(user, 100_000).results) for user in histories} == histories
