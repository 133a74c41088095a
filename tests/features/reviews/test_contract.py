"""The storefront API, on both databases, in a home that has never run a batch."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import event

from reelrank.domain.errors import Unavailable
from reelrank.domain.times import DAY_MS
from reelrank.features.reviews import moderation, writing
from reelrank.features.reviews.rules import NewReview, checked
from tests.features.reviews.support import EXPECTED, client_for, listed, listed_ids, meta, post, review, stored


def test_the_samples_give_their_expected_results(client):
    assert listed_ids(client, sort="newest") == EXPECTED["newest"]
    assert listed_ids(client, sort="HELPFUL") == EXPECTED["helpful"]
    page = client.get("/reviews/?product_id=2&sort=newest&count=1&page=2").json
    assert page == {"product": "2", "page": 1, "count": 1, "results": [EXPECTED["first"]]}
    assert meta(client) == EXPECTED["meta"]
    assert "example.com" not in client.get("/reviews?product_id=3").text
    assert client.get("/reviews?product_id=x").json == {"product": "x", "page": 0, "count": 5, "results": []}
    assert meta(client, "x") == {"product_id": "x", "ratings": {}, "recommended": {}, "characteristics": {}}


def test_a_product_id_is_read_from_an_escaped_query(client):
    assert client.get("/reviews?product_id=a+b%26%C3%A9&sort=Newest").json["product"] == "a b&é"
    assert client.get("/reviews/meta/?product_id=2").json == EXPECTED["meta"]
    assert client.get("/reviews?product_id=%FF").json["results"] == []


def test_a_review_is_added_reported_and_restored(client, imported):
    links = ["https://example.com/b.jpg", "http://example.com/a.jpg"]
    review_id = post(client, rating="1", recommend=False, photos=links, characteristics={"14": 1, "15": "5"})
    newest = listed(client, sort="newest")[0]
    assert (newest["review_id"], [photo["url"] for photo in newest["photos"]]) == (review_id, links)
    assert review_id > 6
    means = {"Size": {"id": 14, "value": "3.0000"}, "Comfort": {"id": 15, "value": "4.2500"}}
    counts = {"ratings": {"1": 1, "3": 1, "5": 2}, "recommended": {"0": 2, "1": 2}}
    assert meta(client) == (with_it := {"product_id": "2", "characteristics": means} | counts)

    for send in client.put, client.post:
        assert send(f"/reviews/{review_id}/report").status_code == 204
    assert (listed_ids(client, sort="newest"), meta(client)) == (EXPECTED["newest"], EXPECTED["meta"])
    moderation.restore(imported.database, review_id)
    assert meta(client) == with_it

    client.put("/reviews/5/report")
    assert meta(client, 3)["characteristics"] == {"Size": {"id": 16, "value": None}}


def test_a_review_commits_whole_or_not_at_all(client, imported, monkeypatch):
    def fail(*_):
        raise Unavailable("database", "gone")

    before = stored(imported)
    monkeypatch.setattr(writing, "count_review", fail)
    body = review(photos=["https://example.com/a.jpg"], characteristics={"14": 1})
    assert client.post("/reviews", json=body).status_code == 503
    assert (stored(imported), stored(imported, "review_outbox")) == (before, {"review_outbox": []})


def test_concurrent_writes_are_all_counted_once(client, imported):
    def work(_):
        own = client.application.test_client()
        post(own, product_id=3, characteristics={"16": 5})
        return [own.put(path).status_code for path in ["/reviews/2/helpful"] * 5 + ["/reviews/4/report"]]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(8))) == [[204] * 6] * 8
    assert [(found["review_id"], found["helpfulness"]) for found in listed(client)] == [(2, 42), (1, 8)]
    assert meta(client)["ratings"] == {"3": 1, "5": 1}
    assert (meta(client, 3)["ratings"], meta(client, 3)["characteristics"]["Size"]["value"]) == ({"4": 9}, "4.6667")


def test_paging_is_stable_and_a_doubling_of_helpfulness_is_worth_180_days(either_runtime):
    client, database, draft = (
        client_for(either_runtime.settings),
        either_runtime.database,
        checked(NewReview(**review())),
    )
    old, *tied = (
        writing.add_review(database, draft, "ann", days * DAY_MS, is_trusted=True) for days in [0, *[359] * 6]
    )
    for sort in "newest", "helpful", "relevant":
        pages = [listed_ids(client, sort=sort, count=3, page=page) for page in (1, 2, 3, 4)]
        assert pages == [tied[:2:-1], tied[2::-1], [old], []]
    for first in tied[-1], tied[-1], old:
        client.put(f"/reviews/{old}/helpful")
        assert listed_ids(client, sort="relevant")[0] == first


def test_each_read_is_one_query_that_scans_no_table(client):
    database, sent = client.application.extensions["reelrank"].database, []
    meta(client)
    with database.reading() as connection:
        dialect, engine = connection.dialect, connection.engine
    checkouts, query_often = [], database.query_often
    event.listen(engine, "checkout", lambda *_: checkouts.append(1))
    database.query_often = lambda *asked: sent.append(asked) or query_often(*asked)
    for sort in "newest", "helpful", "relevant":
        listed(client, sort=sort)
    meta(client)
    assert len(checkouts) == len(sent) == 4
    texts = [
        query.params(given).compile(dialect=dialect, compile_kwargs={"literal_binds": True}) for query, given in sent
    ]
    with database.reading() as connection:
        if is_postgres := dialect.name == "postgresql":  # it would scan tables as small as these
            connection.exec_driver_sql(
                "SET LOCAL enable_seqscan = off; SET LOCAL enable_sort = off; SET LOCAL jit = off"
            )
        explain = "EXPLAIN " if is_postgres else "EXPLAIN QUERY PLAN "
        plans = [str(connection.exec_driver_sql(f"{explain}{sql}").all()) for sql in texts]
    for plan, index in zip(
        plans, ["reviews_newest", "reviews_helpful", "reviews_relevant", "characteristics"], strict=True
    ):
        assert index in plan
        assert not any(scan in plan for scan in ("Seq Scan", "SCAN review", "SCAN characteristic"))


def test_each_malformed_request_names_its_field(client, imported):
    before = stored(imported)
    for query, field in [
        ("", "product_id"),
        ("/meta?product_id=", "product_id"),
        ("?product_id=a%00b", "product_id"),
        ("?product_id=2&count=1000000", "count"),
        ("?product_id=2&page=0", "page"),
        (f"?product_id=2&page={10**30}", "page"),
        ("?product_id=2&sort=best", "sort"),
    ]:
        response = client.get(f"/reviews{query}")
        assert (response.status_code, field in response.json["message"]) == (400, True), query
    for field, bad_values in {
        "product_id": [None, "", 2.5, True, "x" * 201],
        "rating": [6, 0, 4.5, None, True, float("nan"), 10**30],
        "characteristics": [{"16": 3}, {"14": 6}, {"14": None}, {"\ud800": 1}, {"9" * 30: 1}, [1]],
        "body": ["x" * 5001, " ", "a\0b", "\ud800", 7],
        "summary": ["x" * 201],
        "name": [""],
        "email": [None, "ann"],
        "recommend": ["perhaps"],
        "photos": [["javascript:alert(1)"], ["//example.com"], ["https://"], ["https://a.example"] * 11, "x"],
    }.items():
        for value in bad_values:
            response = client.post("/reviews", json=review(**{field: value}))
            assert (response.status_code, field in response.json["message"]) == (400, True), (value, response.text)
        if field not in ("summary", "photos", "characteristics"):
            without = {name: value for name, value in review().items() if name != field}
            assert field in client.post("/reviews", json=without).json["message"]
    huge = client.post("/reviews", json=review(body="x" * 200_000))
    assert (huge.status_code, "body" in huge.json["message"]) == (413, True)
    assert stored(imported) == before


@pytest.mark.parametrize("action", ["helpful", "report"])
def test_an_unknown_review_is_not_found(either_db, action):
    client = client_for(either_db)
    for review_id in 99, 10**14, 10**30, "abc":
        response = client.put(f"/reviews/{review_id}/{action}")
        assert (response.status_code, "message" in response.json) == (404, True)
