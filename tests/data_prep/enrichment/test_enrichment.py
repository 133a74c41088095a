import json
import sys
import threading
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from reelrank.app import create_app, load_settings, open_runtime
from reelrank.batch.audit import audit
from reelrank.batch.rebuild import rebuild
from reelrank.cli.main import cli
from reelrank.data_prep.enrichment import http_step
from reelrank.data_prep.enrichment.answers import catalogue_fields
from reelrank.data_prep.enrichment.cache import LookupCache
from reelrank.data_prep.enrichment.job import enrich
from reelrank.domain.events import Edit
from reelrank.domain.movies import Movie
from reelrank.domain.times import DAY_MS, now_ms
from reelrank.eventlog.base import Message
from reelrank.monitoring.runs import recent_runs
from reelrank.ops.tidy import tidy
from reelrank.serving.schema.movie_rows import read_movies
from reelrank.warehouse.master.loads import LoadWriter
from tests.data_prep.support import stored
from tests.support.commands import invoke
from tests.support.films import MOVIES
from tests.support.loading import load
from tests.support.web_service import web_service

HEAT = {"title": "Heat", "release_date": "1995-12-15", "genres": [{"id": 80, "name": "Crime"}], "runtime": 170}


@pytest.fixture
def service(monkeypatch):
    """It gives `answers[path]`, or else 404."""
    answers = {}
    with web_service(monkeypatch, lambda call: answers.get(call.path, (404, {}))) as service:
        service.answers = answers
        yield service


@pytest.fixture
def run(settings, service):
    def run(subject="movie", **changes):
        service.calls.clear()
        url = {f"enrich_{subject}_url": f"{service.url}/{subject}/{{id}}"}
        with open_runtime(load_settings(home=settings.home, **url | changes)) as runtime:
            return enrich(runtime)

    return run


def rate(master, *movie_ids):
    load(master, votes=[("u", movie_id, 4.0, 1) for movie_id in movie_ids])


def asked(service):
    return sorted(call.path.split("/", 2)[2] for call in service.calls)


def counts(report, step="http:movie"):
    return {name: count for name, count in report.steps[step].items() if count and name != "warning"}


def test_a_login_in_netrc_does_not_replace_the_token(master, service, run, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login ann password secret")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    rate(master, "heat")
    run(enrich_movie_token="token")
    assert [call.headers["Authorization"] for call in service.calls] == ["Bearer token"]


def test_untitled_movies_of_files_and_the_log_are_looked_up_once(master, site, service, run, runtime):
    load(master, MOVIES)
    rate(master, MOVIES[0].movie_id, "heat", "unheard of")
    site.send(("u", "live", 3.0), ("u", "only withdrawn", None))
    site.log.append([Message(b"k", b"not json")])
    service.answers |= {"/movie/heat": (200, HEAT), "/movie/live": (200, {"title": "Live"})}

    report = run()
    assert asked(service) == ["heat", "live", "unheard%20of"]
    assert (counts(report), report.movies_added) == ({"found": 2, "missing": 1}, 2)
    found = [(row["title"], row["year"], row["genres"]) for row in stored(master, "catalogue") if row["looked_up"]]
    assert found == [("Heat", 1995, ["Crime"]), ("Live", None, None)]
    [record] = recent_runs(runtime.database, "enrich")
    assert (record.status, record.details) == ("ok", report._asdict())

    manifest = master.manifest()
    assert (run().movies_added, asked(service), master.manifest()) == (0, [], manifest)


def test_a_missing_movie_is_asked_about_again_after_a_month_or_on_request(master, service, run, monkeypatch):
    rate(master, "heat", "late")
    assert counts(run()) == {"missing": 2}
    service.answers["/movie/heat"] = 200, HEAT
    assert counts(run()) == {}
    settings = load_settings(home=master.home.root, enrich_movie_url=f"{service.url}/movie/{{id}}")
    assert "1 found, 1 missing" in invoke(settings, "enrich", "--refresh").stdout
    a_month_later = now_ms() + 31 * DAY_MS
    monkeypatch.setattr("reelrank.domain.times.now_ms", lambda: a_month_later)
    run()
    assert asked(service) == ["late"]


@pytest.mark.parametrize(
    ("header", "seconds"), [("7", 7), ("86400", 30), ("Fri, 01 Jan 2100 00:00:00 GMT", 30), ("?", 0)]
)
def test_a_busy_service_is_given_the_time_that_it_asks_for(master, service, run, monkeypatch, header, seconds):
    pauses = []
    monkeypatch.setattr("tenacity.nap.time", SimpleNamespace(sleep=pauses.append))
    rate(master, "heat")
    service.answers["/movie/heat"] = 429, {}, ("Retry-After", header)
    assert (counts(run()), pauses) == ({"failed": 1}, [seconds] * 2)


def test_an_id_stays_one_path_segment(master, service, run):
    rate(master, "../admin", "a?b#c", "50%2F", "é {id}", "..", ".")
    assert counts(run()) == {"missing": 6}
    assert asked(service) == ["%C3%A9%20%7Bid%7D", "..%2Fadmin", "50%252F", "a%3Fb%23c"]


@pytest.mark.parametrize(
    "answer",
    [
        (200, b"<html>"),
        (200, b"\xff\xfe\xfd"),
        (200, b"[" * 100_000),
        (200, [HEAT]),
        (200, {"message": "movie not found"}),
        (200, HEAT | {"padding": "x" * (2 << 20)}),
        (400, {}),
    ],
    ids=["html", "binary", "deep", "list", "no title", "huge", "400"],
)
def test_an_invalid_answer_is_asked_for_three_times(master, service, run, answer):
    rate(master, "heat")
    service.answers["/movie/heat"] = answer
    assert [counts(run()) for _ in range(4)] == [{"invalid": 1}] * 3 + [{}]


def test_redirects_are_followed_within_the_service_only(master, service, run, monkeypatch):
    rate(master, "moved", "away", "loop")
    with web_service(monkeypatch, lambda _: (200, HEAT)) as elsewhere:
        service.answers |= {
            "/movie/moved": (301, b"", ("Location", "heat")),
            "/movie/heat": (200, HEAT),
            "/movie/away": (302, b"", ("Location", elsewhere.url)),
            "/movie/loop": (302, b"", ("Location", "loop")),
        }
        assert (counts(run()), elsewhere.calls) == ({"found": 1, "invalid": 2}, [])


@pytest.mark.parametrize("status", [503, 429, 401])
def test_an_outage_stops_the_run_and_uses_up_no_attempt(master, service, run, status):
    rate(master, *map(str, range(10)))
    service.answer = lambda _: (status, {})
    for _ in range(4):
        report = run()
        assert counts(report) == {"failed": 8}
        assert "stopped after 8 failures in a row" in report.steps["http:movie"]["warning"]
    service.answer = lambda _: (200, HEAT)
    assert run().movies_added == 10


def test_a_passing_failure_is_retried_within_the_run(master, service, run):
    rate(master, "heat")
    service.answer = lambda _: (200, HEAT) if len(service.calls) == 3 else (500, {})
    assert counts(run()) == {"found": 1}


def test_a_silent_service_times_out(master, service, run, monkeypatch):
    rate(master, "heat")
    monkeypatch.setattr(http_step, "TIMEOUT_SECONDS", 0.05)
    released = threading.Event()
    service.answer = lambda _: (released.wait(30) and 200, HEAT)
    warning = run().steps["http:movie"]["warning"]
    released.set()
    assert "did not answer" in warning


def test_the_cap_holds_and_ids_that_keep_failing_go_last(master, service, run):
    rate(master, *"abcde")
    service.answers |= {"/movie/a": (401, {}), "/movie/b": (401, {})}
    for expected in "ab", "cd":
        run(enrich_limit=2)
        assert asked(service) == list(expected)


def test_movies_found_before_a_crash_are_loaded_by_the_next_run(master, service, run, monkeypatch):
    rate(master, "heat")
    service.answers["/movie/heat"] = 200, HEAT
    with monkeypatch.context() as patch:
        patch.setattr(LoadWriter, "commit", lambda *_: sys.exit(1))
        with pytest.raises(SystemExit):
            run()
    assert (run().movies_added, asked(service)) == (1, [])
    assert [row["title"] for row in stored(master, "catalogue")] == ["Heat"]


def test_users_keep_all_their_fields(master, service, run, runtime):
    load(master, votes=[(user, "1", 4.0, 1) for user in ("ann", "deep")])
    service.answers["/user/ann"] = 200, b'{"age": 34, "score": NaN, "note": "\\ud800"}'
    service.answers["/user/deep"] = 200, b'{"a":' + b"[" * 50 + b"]" * 50 + b"}"
    assert counts(run("user"), "http:user") == {"found": 1, "invalid": 1}
    [[ann]] = LookupCache(runtime.database).found("user")
    assert ann.fields == {"age": 34, "score": None, "note": "?"}


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ({"title": 1917, "year": "2019", "runtime": "119 min"}, {"title": "1917", "year": 2019, "runtime": 119}),
        ({"Title": "Matrix, The (1999)", "imdb_id": 133093}, {"title": "The Matrix", "imdb_id": "tt0133093"}),
        ({"title": "A", "year": [], "release_date": "15.12.1995"}, {"year": 1995}),
        ({"title": "A", "genres": ["War", {"name": "Drama"}, 18, None, {}]}, {"genres": ["Drama", "War"]}),
        ({"title": "A", "genres": "War, Drama", "runtime": 90.0}, {"genres": ["Drama", "War"], "runtime": 90}),
        (
            {"title": "A\x00B", "year": 10**30, "runtime": True, "overview": {"en": "x"}, "genres": {"a": 1}},
            {"title": "A B", "year": None, "runtime": None, "overview": None, "genres": None},
        ),
    ],
)
def test_fields_of_any_type(said, expected):
    fields = catalogue_fields(said)
    assert {name: fields[name] for name in expected} == expected


PLUGIN = """
class Titles:
    subject = "movie"
    def __init__(self, settings): ...
    def look_up(self, movie_id):
        return {"title": movie_id.title()}

class Raises(Titles):
    def look_up(self, movie_id):
        raise KeyError(movie_id)

def off(settings): ...
"""


def test_installed_steps_run_and_a_broken_one_fails_no_other(master, runtime, tmp_path, monkeypatch):
    (tmp_path / "film_steps.py").write_text(PLUGIN)
    (info := tmp_path / "film_steps-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: film-steps\nVersion: 1.0\n")
    entries = [f"{name.lower()} = film_steps:{name}" for name in ("Absent", "Raises", "Titles", "off")]
    (info / "entry_points.txt").write_text("\n".join(["[reelrank.enrichers]", *entries]))
    monkeypatch.syspath_prepend(tmp_path)
    rate(master, "heat")

    report = enrich(runtime)
    assert {name: counts(report, name) for name in report.steps} == {
        "absent": {},
        "raises": {"failed": 1},
        "titles": {"found": 1},
    }
    assert "cannot start: AttributeError" in report.steps["absent"]["warning"]
    assert [row["title"] for row in stored(master, "catalogue")] == ["Heat"]


@pytest.mark.parametrize(
    ("template", "warning"), [("{url}/{{id}}?key=secret", "answered 503"), ("{url}/movie?key=secret", "needs {id}")]
)
def test_the_command_warns_without_the_key_and_exits_0(master, settings, service, template, warning):
    rate(master, "heat")
    service.answer = lambda _: (503, {})
    environment = {"REELRANK_ENRICH_MOVIE_URL": template.format(url=service.url)}
    result = CliRunner().invoke(cli, ["--home", settings.home, "enrich", "--json"], env=environment)
    assert result.exit_code == 0
    assert warning in json.loads(result.stdout)["steps"]["http:movie"]["warning"]
    assert "secret" not in result.output


def test_found_movies_leave_the_other_items_of_a_home_without_a_catalogue_served(spark, master, site, service, run):
    rate(master, "heat", "unheard of")
    service.answers["/movie/heat"] = 200, HEAT
    run()
    rebuild(spark, site.runtime)
    site.send(("u", "later", 3.0))
    site.drain()
    movies = read_movies(site.writer.live(site.log.extent().log_id), ["heat", "unheard of", "later"])
    assert sorted(movie.title for movie in movies.values()) == ["Heat", "later", "unheard of"]
    assert spark.table("movies").count() == 2
    assert audit(spark, master, site.writer, site.log).differences == []


def test_a_service_shaped_like_tmdb_fills_in_what_files_and_editors_left_open(spark, site, master, run, service):
    path = "/3/movie/{tmdb_id}?append_to_response=credits,keywords"
    service.answers[path.format(tmdb_id=949)] = (
        200,
        HEAT
        | {
            "id": 949,
            "imdb_id": "tt0113277",
            "overview": "Cops.",
            "poster_path": "/heat.jpg",
            "credits": {
                "cast": [{"name": "Al Pacino", "character": "Hanna", "order": 0}],
                "crew": [
                    {"name": "Michael Mann", "job": "Director"},
                    {"name": "Dante Spinotti", "job": "Director of Photography"},
                ],
            },
            "keywords": {"keywords": [{"id": 642, "name": "robbery"}]},
        },
    )
    load(master, [Movie("1", "Our Heat", tmdb_id="949"), Movie("2", "Unknown", tmdb_id="2"), Movie("3", "No link")])
    site.log.send([Edit("1", {"overview": "An editor's."}, now_ms())])
    settings = {"enrich_movie_url": service.url + path, "enrich_movie_token": "token"}
    report = run(**settings)
    assert (counts(report), report.movies_added) == ({"found": 1, "missing": 1}, 1)
    assert {call.headers["Authorization"] for call in service.calls} == {"Bearer token"}
    assert (run(**settings).movies_added, service.calls) == (0, [])
    rebuild(spark, site.runtime)
    assert site.queries.live().movies(["1"])[0].movie == Movie(
        *("1", "Our Heat", 1995, ["Crime"], [], "tt0113277", False, "An editor's.", 170, "949", "1995-12-15"),
        *("https://image.tmdb.org/t/p/w342/heat.jpg", ["Michael Mann"], ["Al Pacino"], ["robbery"]),
    )


def test_answers_that_have_expired_leave_master_data_and_are_asked_for_again(master, runtime, run, service):
    rate(master, "1")
    service.answers["/movie/1"] = 200, HEAT
    run()
    assert (tidy(runtime)["lookups"], len(stored(master, "catalogue"))) == (0, 1)
    with runtime.with_settings(keep_lookups_days=0) as forgetful:
        assert (tidy(forgetful)["lookups"], stored(master, "catalogue")) == (1, [])
    service.answers["/movie/1"] = 200, HEAT | {"runtime": 171}
    run()
    assert [row["runtime"] for row in stored(master, "catalogue")] == [171]
    assert master.manifest().scale is not None


@pytest.mark.parametrize(("host", "is_tmdb"), [("api.themoviedb.org", True), ("api.themoviedb.org.example", False)])
def test_tmdb_gets_its_credit_and_its_limit_of_six_months(site, host, is_tmdb):
    site.publish(MOVIES)
    settings = load_settings(home=site.settings.home, enrich_movie_url=f"https://{host}/3/movie/{{tmdb_id}}")
    page = create_app(settings).test_client().get("/movie_rankings")
    assert ("not endorsed" in page.text, settings.days_to_keep_lookups < 180) == (is_tmdb, is_tmdb)
