"""What is asked of a kept home. make.py records the release's answers, and the tests ask today's code the same."""

import re
import shutil
from pathlib import PurePosixPath
from urllib.parse import urljoin

from prometheus_client.parser import text_string_to_metric_families

from tests.release.product import HERE

HOMES = HERE / "homes"
BOMBED = "7"
BOMBERS = 30

PUBLIC_NAMES = [
    "reelrank.cli.main:main",
    "reelrank.data_prep.formats.base:Format",
    "reelrank.data_prep.formats.base:TableFormat",
    "reelrank.data_prep.formats.lines:LineFormat",
    "reelrank.data_prep.text:TextFile",
    "reelrank.data_prep.enrichment.step:InvalidAnswer",
    "reelrank.data_prep.enrichment.step:Step",
    "reelrank.data_prep.enrichment.step:Subject",
]
ROUTES = [
    "/api/genres",
    "/api/movies/1",
    f"/api/movies/{BOMBED}",
    "/api/movies/a%2Fb",
    "/api/movies/unknown",
    "/api/movies?ids=1,2,3",
    "/api/movies?q=the+amber+harbour&limit=2",
    "/api/movies?q=cafe+lantren&limit=2",
    "/api/rankings?limit=50",
    "/api/rankings?by=average&limit=5",
    "/api/rankings?genre=comedy&order=worst&min_votes=40&limit=5",
    "/api/rankings?by=luck",
    *(f"/api/users/{user}/ratings" for user in ("1", "ann", "bomber-0", "gone", "undone", "waiting")),
    *(f"/api/users/{user}/watches" for user in ("ann", "gone", "waiting")),
    *(f"/api/users/{user}/recommendations?n=4" for user in ("ann", "2", "3", "4", "stranger")),
    "/api/users/2/recommendations?n=3&genre=drama&year_from=1990",
    "/api/movies/1/similar?n=4",
    "/recommend/2",
    *(f"/reviews?product_id=2&sort={order}" for order in ("newest", "helpful", "relevant")),
    "/reviews/meta?product_id=2",
    "/reviews/meta?product_id=3",
]
PAGES = [
    "/",
    "/movie_ratings",
    "/movie_ratings?movie_id=2",
    f"/movie_ratings?movie_id={BOMBED}",
    "/movie_ratings?movie_id=unknown",
    "/movie_rankings?genre=Comedy",
    "/for_you",
    "/moderation",
    "/dashboard",
    "/dashboard/data",
    "/healthz",
]
LISTINGS = [
    "loads list",
    "models list",
    "experiment list",
    "experiment show --stored",
    "alerts list",
    "quarantine list",
    "reviews rejected",
    "reviews author ann@example.com",
]
# ROUTES asks for no list for these, since it would be in their export with today's date.
EXPORTS = [f"user export {user}" for user in ("1", "bomber-0", "gone", "undone", "waiting")]

_LINKS = {
    "text/html": r"""<(?:link(?![^>]*canonical)|script|img)\b[^>]*?\b(?:href|src)="([^"]+)""",
    "text/css": r"""url\(["']?([\w./-]+)""",
    "text/javascript": r"""(?m)^import .*?["']([./][^"']+)""",
}


def opened(product, version):
    home = _unpacked(product, version, "opened")
    answers = _commands(product, home, [*LISTINGS, "loads list --all", "runs list --limit 100"])
    models = [each["label"] for each in answers["models list"]["versions"]]
    answers |= _commands(product, home, [f"recommend 2 ann -n 4 --model {label}" for label in models])
    with product.serving(home) as client:
        answers |= _api(client) | {f"page {path}": _page(client, path) for path in PAGES}
    return answers | _commands(product, home, EXPORTS)


def carried_on(product, version):
    """On a copy of its own, because an export archives the log, and the jobs should find it unarchived."""
    home = _unpacked(product, version, "carried-on")
    answers = {"stream lag before": product.json(home, "status")["stream_lag"]}
    product.run(home, "stream --once")
    answers |= {
        "stream lag after": product.json(home, "status")["stream_lag"],
        "audit of stream": _audit(product, home),
    }
    with product.serving(home) as client:
        answers |= {f"streamed {route}": _answer(client.get(route)) for route in ROUTES if "/ratings" in route}
        answers["streamed movie"] = _answer(client.get("/api/movies/3"))
    return answers | _rebuilt(product, home) | {"audit of batch": _audit(product, home)}


def restored(product, version):
    home = product.folder / f"restored-{version}"
    shutil.copy(HOMES / f"format-{version}.backup.tar.gz", product.folder / "backup.tar.gz")
    product.run(home, "restore backup.tar.gz --no-batch")  # its own batch would start another JVM
    return _commands(product, home, LISTINGS) | _rebuilt(product, home)


STAGES = {stage.__name__: stage for stage in (opened, carried_on, restored)}


def surface(product):
    home = _unpacked(product, 1, "surface")
    with product.serving(home) as client:
        paths = client.get("/openapi.json").json()["paths"]
        families = list(text_string_to_metric_families(client.get("/metrics").text))
    return product.ask(home, "surface", *PUBLIC_NAMES) | {
        "openapi": {
            f"{method.upper()} {path}": _operation(operation)
            for path, operations in paths.items()
            for method, operation in operations.items()
        },
        "metrics": {
            sample.name: {"type": family.type, "labels": sorted(sample.labels)}
            for family in families
            for sample in family.samples
        },
    }


def _unpacked(product, version, name):
    folder = product.folder / f"{name}-{version}"
    shutil.unpack_archive(HOMES / f"format-{version}.tar.xz", folder)
    return folder / "home"


def _rebuilt(product, home):
    """An old file first tries to bring the erased user back."""
    (product.folder / "old.csv").write_text("userId,movieId,rating,timestamp\ngone,5,1,1510000000\n5,6,2,1560000000\n")
    answers = {"ingest": _without(product.json(home, "ingest old.csv"), "load")}
    product.run(home, "batch")
    with product.serving(home) as client:
        answers |= _api(client)
    return answers | _commands(product, home, EXPORTS)


def _audit(product, home):
    return _without(product.json(home, "audit"), "generation")


def _commands(product, home, lines):
    return {line: product.json(home, line) for line in lines}


def _api(client):
    return {route: _answer(client.get(route)) for route in ROUTES}


def _answer(response):
    body = response.json() if _media_type(response) == "application/json" else response.text
    if isinstance(body, dict) and body.get("next"):
        body["next"] = "a cursor"  # it names the generation, and so the time of the batch
    return {"status": response.status_code, "body": body}


def _page(client, path):
    """Static files may move, so they are found by following links, and recorded by kind."""
    page = client.get(path)
    files, waiting = {}, _links(path, page)
    while waiting:
        if (link := waiting.pop()) not in files:
            files[link] = client.get(link)
            waiting += _links(link, files[link])
    kinds = {
        f"{PurePosixPath(link.partition('?')[0]).suffix} {_media_type(file)} {file.status_code}"
        for link, file in files.items()
    }
    return {"status": page.status_code, "type": _media_type(page), "files": sorted(kinds)}


def _links(path, response):
    pattern = _LINKS.get(_media_type(response))
    return [urljoin(path, link) for link in re.findall(pattern, response.text)] if pattern else []


def _media_type(response):
    return response.headers.get("Content-Type", "").partition(";")[0]


def _operation(operation):
    parameters = {
        f"{each['in']} {each['name']}": _without(each["schema"], "title", "description")
        | {"required": each.get("required", False)}
        for each in operation.get("parameters", [])
    }
    return {"parameters": parameters, "statuses": sorted(operation["responses"]), "keyed": "security" in operation}


def _without(fields, *names):
    return {name: value for name, value in fields.items() if name not in names}
