import gzip
import io
import json
import zipfile

import pytest
from playwright.sync_api import expect

from reelrank.domain.movies import Movie
from reelrank.domain.times import DAY_MS, now_ms
from reelrank.features.members.routes.upload import MAX_MEGABYTES, UPLOADS_PER_MINUTE
from reelrank.features.members.uploads import MAX_LINES, MAX_UNPACKED_BYTES
from reelrank.webapp.request import clients
from tests.data_prep.formats.test_trackers import NETFLIX_RATINGS, TMDB
from tests.webapp.browsers import visit
from tests.webapp.helpers import logged, vote_form, words

FILMS = "Date,Name,Year,Letterboxd URI"
LETTERBOXD = {
    "ratings.csv": f"{FILMS},Rating\n2023-04-02,Matrix,1999,a,4.5\n2023-04-02,<b>Lost</b>,2001,b,3\n"
    "2023-04-02,Hamlet,,c,3\n2023-04-02,Unseen,2020,d,fine\n",
    "watched.csv": f"{FILMS}\n2023-04-02,The Matrix,1999,a\n2023-04-02,<b>Lost</b>,2001,b\n",
    "watchlist.csv": f"{FILMS}\n2023-04-02,Amelie,2001,e\n",
    "others.csv": "userId,movieId,rating\nu0,6,1\n",
}
IMDB = "Const,Your Rating,Date Rated,Title,Year\n"


def zipped(members):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def upload(client, content, name="export.csv"):
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    return client.post("/me/import", data=vote_form(client) | {"file": (file, name)}, follow_redirects=True)


def test_a_letterboxd_zip_becomes_the_visitors_own_and_nobody_elses(client, published):
    page = words(upload(client, zipped(LETTERBOXD), "letterboxd.zip"))
    assert "1 rated 1 watched 1 on your watchlist Not matched: 2" in page
    assert "<b>Lost</b> (2001) Your export gives it 3 Hamlet several movies fit Your export gives it 3" in page
    assert "Line 5 of ratings.csv: the rating must be" in page
    assert "Your latest change is saved" in words(client.get("/me"))
    published.drain()
    mine = words(client.get("/me"))
    assert ("The Matrix 1999 2023-04-02 4.5" in mine, "Amélie" in mine, logged(published)) == (True, True, 3)


def test_trakt_tmdb_and_netflix_are_taken_too(client, published):
    trakt = {"rated_at": "2023-04-02T10:00:00Z", "rating": 4, "movie": {"title": "Amelie", "ids": {"trakt": 1}}}
    netflix = {
        "Cover sheet.pdf": "%PDF",
        "ACCOUNT/AccountDetails.csv": "Username,Country\nkim,FI\n",
        "CONTENT_INTERACTION/Ratings.csv": NETFLIX_RATINGS + "Kim,The Matrix,thumb,,2,TV,2023-04-02 10:00:00\n",
    }
    exports = {
        "ratings-movies.json": (json.dumps([trakt], indent=1), "1 rated"),
        "rated.csv": (TMDB + ",,movie,The Matrix,1999-03-31,,,8.2,5.0,2023-04-02\n", "1 rated"),
        "netflix-report.zip": (zipped(netflix), "1 watched"),
        "NetflixViewingHistory.csv": ('Title,Date\n"Amelie","12/25/23"\n', "1 watched"),
    }
    for name, (content, outcome) in exports.items():
        assert outcome in words(upload(client, content, name)), name
    published.drain()
    assert "The Matrix 1999 2023-04-02 2.5" in words(client.get("/me"))


def test_an_older_export_does_not_override_a_vote_and_unlisted_movies_are_respected(new_client, site):
    site.publish([Movie("1", "Up"), Movie("2", "Oben", merged_into="1"), Movie("3", "Gone", hidden=True)])
    client = new_client()
    client.post("/movie_ratings", data=vote_form(client) | {"rating": 5})
    page = words(upload(client, IMDB + "tt1,2,2020-01-01,Oben,\ntt2,2,2020-01-01,Gone,\n"))
    assert ("1 already here, or changed here since Not matched: 1" in page, "Gone" in page) == (True, True)
    site.drain()
    assert client.get("/api/movies/1").json["average"] == 5


@pytest.mark.parametrize(
    ("content", "status", "cause"),
    [
        (lambda: LETTERBOXD["others.csv"], 400, "not an export"),
        (lambda: b"\xff\xd8\0", 400, "not an export"),
        (lambda: zipped(LETTERBOXD)[:90], 400, "export.csv is not a whole zip"),
        (lambda: IMDB + "tt0133093,9,03/04/2019,,", 400, "day or its month first"),
        (lambda: IMDB + "\n" * MAX_LINES, 400, "50,000 lines"),
        (lambda: "[" + "{}," * 1_100_000 + "{}]", 400, "2,000,000 cells"),
        (lambda: "Title,Rating\nUp,9\nEmma,14", 400, "Name the column like 'Rating (out of 10)'."),
        (lambda: gzip.compress(bytes(MAX_UNPACKED_BYTES + 1), 1), 400, "unpacks to over"),
        (lambda: bytes((MAX_MEGABYTES + 1) << 20), 413, f"over {MAX_MEGABYTES} MB"),
    ],
)
def test_what_cannot_be_imported_says_why_and_stores_nothing(client, published, content, status, cause):
    response = upload(client, content())
    assert (response.status_code, cause in words(response), logged(published)) == (status, True, 0)
    assert not any(text in words(response) for text in ("--", "reelrank-"))


def test_it_takes_a_form_of_this_site_and_is_rate_limited(client):
    assert client.post("/me/import", data={"file": (io.BytesIO(IMDB.encode()), "a.csv")}).status_code == 400
    assert "Choose a file" in words(client.post("/me/import", data=vote_form(client)))
    assert [upload(client, IMDB).status_code for _ in range(UPLOADS_PER_MINUTE + 1)][-2:] == [200, 429]


def test_rows_count_toward_the_days_limit_of_their_address(client, published, monkeypatch):
    monkeypatch.setattr("reelrank.features.members.routes.upload.ROWS_PER_DAY", 7)

    def sent(content, address="192.0.2.1"):
        (newcomer := client.application.test_client()).environ_base["REMOTE_ADDR"] = address
        return upload(newcomer, content)

    three, one = zipped(LETTERBOXD), IMDB + "tt0133093,9,2020-01-01,The Matrix,1999\n"
    *taken, refusal = (sent(three) for _ in range(3))
    assert ([each.status_code for each in taken], refusal.status_code, logged(published)) == ([200, 200], 429, 6)
    assert "the limit is 7 a day. Try again in 24 h." in words(refusal)
    assert int(refusal.headers["Retry-After"]) > 3600
    assert [sent(one).status_code, sent(three, "192.0.2.2").status_code] == [200, 200]
    for later_ms, expected in (DAY_MS // 2, 429), (DAY_MS, 200):
        monkeypatch.setattr(clients, "now_ms", lambda later_ms=later_ms: now_ms() + later_ms)
        assert sent(three).status_code == expected


@pytest.mark.cluster  # for its time alone: it starts a server and a browser
def test_twice_by_keyboard_on_a_phone_while_the_stream_is_stopped(browser, settings, published):
    file = {"name": "letterboxd.zip", "mimeType": "application/zip", "buffer": zipped(LETTERBOXD)}
    with visit(browser, settings, viewport={"width": 320, "height": 640}) as page:
        page.goto("/me")
        for _ in range(2):
            page.get_by_label("Your export").set_input_files(file)
            with page.expect_navigation():
                page.get_by_role("button", name="Import").press("Enter")
            expect(page.locator("#unmatched li")).to_contain_text(["<b>Lost</b> (2001)", "Hamlet several movies fit"])
            assert page.evaluate("document.documentElement.scrollWidth") == 320
        page.get_by_role("link", name="your movies").press("Enter")
        expect(page.locator("#heading")).to_contain_text("Your latest change is saved")
        published.drain()
        expect(page.locator("#ratings tbody tr")).to_have_count(1)


def test_an_erased_members_own_upload_is_taken(client, published):
    assert client.delete("/api/users/ann").json["done"]
    client.get(client.post("/api/users/ann/sign-in").json["url"])
    upload(client, zipped(LETTERBOXD), "letterboxd.zip")
    published.drain()
    assert [row["rating"] for row in client.get("/api/users/ann/ratings").json["results"]] == [4.5]
