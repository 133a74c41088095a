"""What is asked of a kept home. make.py records the release's answers, and the tests ask today's code the same."""

import re
import shutil
from functools import cached_property
from pathlib import PurePosixPath
from urllib.parse import urljoin

from prometheus_client.parser import text_string_to_metric_families

from tests.release.product import HERE

HOMES = HERE / "homes"
VERSIONS = sorted(int(path.name[len("format-") : -len(".tar.xz")]) for path in HOMES.glob("format-*.tar.xz"))
BOMBED = "7"
BOMBERS = 30
OWNER_KEY = "rrk_owner"  # a home of format 2 or later has these keys, whose secrets are their names
KEYS = {"owner": "admin", "shop": "write", "analyst": "read", "revoked": "admin"}
STAGES = "opened", "carried_on", "restored"

PUBLIC_NAMES = [
    "reelrank:open",
    "reelrank:ReelrankError",
    "reelrank.cli.main:main",
    "reelrank.data_prep.formats.base:Format",
    "reelrank.data_prep.formats.base:TableFormat",
    "reelrank.data_prep.formats.lines:LineFormat",
    "reelrank.data_prep.text:TextFile",
    "reelrank.data_prep.enrichment.step:InvalidAnswer",
    "reelrank.data_prep.enrichment.step:Step",
    "reelrank.data_prep.enrichment.step:Subject",
]
REVIEW_ROUTES = [
    *(f"/reviews?product_id=2&sort={order}" for order in ("newest", "helpful", "relevant")),
    "/reviews/meta?product_id=2",
    "/reviews/meta?product_id=3",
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
    *(f"/api/movies/{movie}" for movie in ("added", "8", "9", "10", "11", "12", "8/history")),
    "/api/rankings?tag=family",
    "/api/rankings?person=Ida+Marsh",
    "/api/users/ann",
    *(f"/api/ratings/{user}/14" for user in ("ahead-1", "ahead-2")),
    *(f"/api/users/{user}/ratings" for user in ("banned", "banned-later", "visitor")),
    *(f"/api/users/{user}/{name}" for user in ("ann", "visitor", "waiting") for name in ("watchlist", "dismissed")),
    *REVIEW_ROUTES,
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
    "movies history",
]
# ROUTES asks for no list for these, since it would be in their export with today's date.
EXPORTS = [f"user export {user}" for user in ("1", "bomber-0", "gone", "undone", "waiting", "banned", "visitor")]

_LINKS = {
    "text/html": r"""<(?:link(?![^>]*canonical)|script|img)\b[^>]*?\b(?:href|src)="([^"]+)""",
    "text/css": r"""url\(["']?([\w./-]+)""",
    "text/javascript": r"""(?m)^import .*?["']([./][^"']+)""",
}


def unpacked_home(version, folder):
    shutil.unpack_archive(HOMES / f"format-{version}.tar.xz", folder)
    return folder / "home"


def owner_key(version):
    return OWNER_KEY if version > 1 else None


class KeptHome:
    """Its stages are in the order of a site's life after an upgrade.

    An upgrade may rebuild the store, and so count what waited in the log. So no count is asked for before that.
    """

    def __init__(self, product, version):
        self._product, self._version = product, version
        self.home = unpacked_home(version, product.folder / f"kept-{version}")

    @property
    def opened(self):
        return self._first_start[0]

    @property
    def surface(self):
        return self._product.ask(self.home, "surface", *PUBLIC_NAMES) | self._first_start[1]

    @cached_property
    def carried_on(self):
        product, home = self._product, self.home
        _ = self._first_start
        product.run(home, "stream --once")
        answers = {"stream lag after": product.json(home, "status")["stream_lag"]}
        with self._serving(home) as client:
            answers |= {f"streamed {route}": _answer(client.get(route)) for route in ROUTES if "/ratings" in route}
            answers["streamed movie"] = _answer(client.get("/api/movies/3"))
        return answers | self._rebuilt(home) | {"audit of batch": _audit(product, home)}

    @cached_property
    def restored(self):
        product, home = self._product, self._product.folder / f"restored-{self._version}"
        shutil.copy(HOMES / f"format-{self._version}.backup.tar.gz", product.folder / "backup.tar.gz")
        product.run(home, "restore backup.tar.gz --no-batch")  # its own batch would start another JVM
        return _commands(product, home, LISTINGS) | self._rebuilt(home)

    @cached_property
    def _first_start(self):
        product, home = self._product, self.home
        answers = _commands(product, home, [*LISTINGS, "loads list --all", "runs list --limit 100", "keys list"])
        models = [each["label"] for each in answers["models list"]["versions"]]
        with self._serving(home) as client:
            served = served_surface(client)
            answers |= _api(client, REVIEW_ROUTES) | {f"page {path}": _page(client, path) for path in PAGES}
        answers |= _commands(product, home, [f"recommend 2 ann -n 4 --model {label}" for label in models])
        return answers, served

    def _rebuilt(self, home):
        """An old file first tries to bring the erased user back."""
        product, rows = self._product, "gone,5,1,1510000000\n5,6,2,1560000000\n"
        (product.folder / "old.csv").write_text(f"userId,movieId,rating,timestamp\n{rows}")
        answers = {"ingest": _without(product.json(home, "ingest old.csv"), "load")}
        product.run(home, "batch")
        with self._serving(home) as client:
            answers |= _api(client, ROUTES) | {f"the key {name}": _rights(client, name) for name in [*KEYS, "unknown"]}
        return answers | _commands(product, home, EXPORTS)

    def _serving(self, home):
        return self._product.serving(home, owner_key(self._version))


def served_surface(client):
    paths = client.get("/openapi.json").json()["paths"]
    families = list(text_string_to_metric_families(client.get("/metrics").text))
    return {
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


def _rights(client, name):
    """The statuses of a read, of an empty write, and of an operator's read."""
    headers = {"Authorization": f"Bearer rrk_{name}"}
    asked = ("GET", "/api/users/ann/ratings"), ("POST", "/api/ratings"), ("GET", "/api/movies/8/history")
    return [client.request(method, path, headers=headers).status_code for method, path in asked]


def _audit(product, home):
    return _without(product.json(home, "audit"), "generation")


def _commands(product, home, lines):
    return {line: product.json(home, line) for line in lines}


def _api(client, routes):
    return {route: _answer(client.get(route)) for route in routes}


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
