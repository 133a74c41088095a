import itertools
import random

import pytest

from reelrank.app import create_app
from reelrank.domain.movies import Movie
from reelrank.domain.scores import Scores
from reelrank.serving import rankings
from reelrank.serving.catalogue.memory_ranking import MemoryRanking, RankingQuery
from reelrank.serving.schema.generation import TableName, Tables
from reelrank.serving.schema.movie_rows import RANKING_TABLES
from reelrank.serving.store.embedded import EmbeddedTable
from reelrank.serving.write import redo
from tests.support.checks import whole_ranking
from tests.support.films import MOVIES, random_votes

BY_AVERAGE = RankingQuery(by="average")


def ids(entries):
    return [entry.movie.movie_id for entry in entries]


def test_a_scan_gives_the_order_of_the_movies_in_memory(site):
    rng = random.Random(0)
    movies = [*MOVIES, *(Movie(f"m{number}", "Film", genres=["Comedy"]) for number in range(30))]
    crowd = [(f"u{n}", movie.movie_id, rng.choice([3.5, 4.0]), 1) for movie in movies for n in range(rng.randrange(9))]
    tables = Tables(site.store, site.publish(movies, crowd))
    for _ in range(3):
        site.send(*random_votes(rng, 8), *((f"u{rng.randrange(9)}", f"m{n}", 3.5) for n in rng.sample(range(30), 9)))
        site.drain()
        table = site.queries.live().table()
        genres = "ALL", "Comedy", "Action", "Action:::005", "unknown"
        for query in itertools.product(genres, ["best", "worst"], RANKING_TABLES, [1, 3]):
            in_memory = MemoryRanking(table, query := RankingQuery(*query))
            for start, entry in enumerate(in_memory.entries(0, 99), 1):
                scanned = rankings.scan_after(tables, query, 3, entry.position)
                assert [one[1:] for one in scanned] == [one[1:] for one in in_memory.entries(start, 3)]
                assert in_memory.count_through(entry.position) == start
                assert rankings.scan_leaders(tables, table, query, start) == in_memory.entries(0, start)


@pytest.mark.parametrize(("by", "order"), list(itertools.product(RANKING_TABLES, ["best", "worst"])))
def test_deleting_a_key_changes_the_page_and_the_api(either_site, by, order):
    site = either_site
    tables = Tables(site.store, site.publish(MOVIES, [("u", "1", 5.0, 1), ("u", "2", 3.0, 1)]))
    site.send(*((f"fan {number}", "1", 4.5) for number in range(1500)))
    site.drain()
    asked = "" if (by, order) == ("weighted", "best") else f"?by={by}&order={order}"

    def shown():
        client = create_app(site.settings).test_client()
        return ["Toy Story" in client.get(path + asked).text for path in ("/movie_rankings", "/api/rankings")]

    assert shown() == [True, True]
    ranking = tables[RANKING_TABLES[by]]
    [key] = [key for key, _ in ranking.scan(b"ALL:::") if key.endswith(b"tt0114709")]
    ranking.delete([key], redo.Stamp(0, 1))
    assert shown() == [False, False]


def test_a_page_is_filled_from_further_down_when_a_key_is_gone(site):
    generation = site.publish(MOVIES, [("u", "1", 5.0, 1), ("u", "2", 4.0, 1), ("u", "3", 3.0, 1)])
    Tables(site.store, generation)[TableName.RANKINGS].delete([b"ALL:::005.00:::tt0114709"])
    assert ids(site.queries.live().rankings(BY_AVERAGE, 2).results) == ["2", "3"]


def test_a_vote_writes_no_ranking_row_unless_a_key_moves(site, monkeypatch):
    site.publish(MOVIES, [(str(user), "2", 4.0, 1) for user in range(500)])
    written = []
    write = EmbeddedTable._write
    monkeypatch.setattr(
        EmbeddedTable, "_write", lambda table, *rest: written.append(table._name) or write(table, *rest)
    )
    site.send(("new", "2", 4.5))
    site.drain()
    assert set(written) == {'"counts"', '"timelines"', '"history"', '"state"'}
    [entry] = site.queries.live().rankings(BY_AVERAGE, 5).results
    assert (entry.votes, entry.average) == (501, 4.000998)


def test_a_deleted_key_is_missed_after_any_step(site):
    generation = site.publish(MOVIES, [("u", "1", 5.0, 1), ("u", "2", 4.0, 1), ("u", "3", 1.0, 1)])
    assert ids(site.queries.live().rankings(BY_AVERAGE, 1).results) == ["1"]
    keys = Tables(site.store, generation)[RANKING_TABLES["average"]]
    keys.delete([next(keys.scan(b"ALL:::", reverse=True))[0]])
    site.send(("new", "3", 1.0))
    site.drain()
    assert ids(site.queries.live().rankings(BY_AVERAGE, 1).results) == ["2"]


def test_the_stored_scores_are_served_and_none_is_worked_out_again(site, monkeypatch):
    stored = {1: Scores(7, 1_234_500, 2_500_000), 2: Scores(8, 4_000_000, 1_500_000)}
    monkeypatch.setattr("tests.support.site.scores_of", lambda histogram, *_: stored[sum(histogram)])
    site.publish(MOVIES, [("u", "1", 5.0, 1), ("u", "2", 3.0, 1), ("v", "2", 3.0, 1)])
    client = create_app(site.settings).test_client()
    for path in "rankings", "rankings?min_votes=2":
        figures = [(row["count"], row["average"], row["score"]) for row in client.get(f"/api/{path}").json["results"]]
        assert figures == [(7, 1.2345, 2.5), (8, 4.0, 1.5)]
    assert client.get("/api/movies/1").json["average"] == 1.2345
    assert client.get("/api/movies?q=toy").json["results"][0]["average"] == 1.2345
    assert "1.23" in client.get("/movie_ratings?movie_id=1").text


@pytest.mark.parametrize(
    ("order", "most_keys", "first", "keys"),
    [("best", 200, "199", 200), ("best", 199, "199", 0), ("worst", 200, "a", 4)],
)
def test_a_scan_ends_with_its_last_hundredth_unless_that_is_too_crowded(
    site, monkeypatch, order, most_keys, first, keys
):
    monkeypatch.setattr(rankings, "MOST_KEYS", most_keys)
    movies = [Movie(f"{number:03d}", "Film") for number in range(200)]
    votes = [("u", movie.movie_id, 5.0, 1) for movie in movies] + [("u", key, 1.0, 1) for key in "abc"]
    site.publish([*movies, *(Movie(key, "Flop") for key in "abc")], votes)
    site.queries.load()
    rows_read = []
    page = EmbeddedTable.page
    monkeypatch.setattr(EmbeddedTable, "page", lambda *arguments: rows_read.extend(rows := page(*arguments)) or rows)
    assert ids(site.queries.live().rankings(BY_AVERAGE._replace(order=order), 1).results) == [first]
    assert len(rows_read) == keys


def test_a_ranking_is_whole_while_a_step_has_moved_its_keys(site, monkeypatch):
    site.publish(MOVIES, [("u", "1", 5.0, 1), ("u", "2", 4.0, 1), ("u", "3", 3.0, 1)])
    site.queries.load()
    apply = redo.apply
    monkeypatch.setattr(redo, "apply", lambda *arguments: apply(*arguments) or 1 / 0)
    site.send(("u", "1", 0.5))
    with pytest.raises(ZeroDivisionError):
        site.drain()
    assert ids(whole_ranking(site.queries.live(), BY_AVERAGE, 1)) == ["1", "2", "3"]
    monkeypatch.undo()
    site.drain()
    assert ids(whole_ranking(site.queries.live(), BY_AVERAGE, 1)) == ["2", "3", "1"]


def test_a_key_that_a_movie_has_left_is_passed_over(site):
    votes = [("u", "1", 1.0, 1), ("u", "2", 4.0, 1)]
    table = Tables(site.store, site.publish(MOVIES, votes))[TableName.RANKINGS]
    table.put({b"ALL:::005.00:::tt0114709": table.get(b"ALL:::001.00:::tt0114709")})
    assert ids(whole_ranking(site.queries.live(), BY_AVERAGE, 1)) == ["2", "1"]
