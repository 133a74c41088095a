import json
import re
import shutil
from pathlib import Path

from sqlalchemy import select

from reelrank.app import create_app, load_settings
from reelrank.db.tables import metadata
from reelrank.features.reviews.importing.job import import_reviews
from tests.webapp.helpers import vote_form, words

SAMPLES = Path(__file__).parent / "samples"
EXPECTED = json.loads((SAMPLES / "expected.json").read_text())
CONTENT = "reviews review_photos characteristics characteristic_values review_totals characteristic_totals"
KEY = {"Authorization": "Bearer key"}


def client_for(settings, **changes):
    return create_app(load_settings(**settings.model_dump() | changes)).test_client()


def load(runtime, path=SAMPLES, **options):
    return import_reviews(runtime.database, runtime.master.erased, path, **options)


def review(**changes):
    texts = {"summary": "Good", "body": "It fits.", "name": "ann", "email": "ann@example.com"}
    return {"product_id": 2, "rating": 4, "recommend": True, "photos": [], "characteristics": {}} | texts | changes


def post(client, headers=None, **changes):
    response = client.post("/reviews", json=review(**changes), headers=headers)
    assert response.status_code == 201, response.text
    return response.json["review_id"]


def listed(client, product_id=2, **parameters):
    return client.get("/reviews", query_string={"product_id": product_id, **parameters}).json["results"]


def listed_ids(client, product_id=2, **parameters):
    return [found["review_id"] for found in listed(client, product_id, **parameters)]


def meta(client, product_id=2):
    return client.get(f"/reviews/meta?product_id={product_id}").json


def stored(runtime, names=CONTENT):
    tables = [metadata.tables[name] for name in names.split()]
    return {table.name: runtime.database.query(select(table).order_by(*table.primary_key)) for table in tables}


def samples_with(folder, **more_lines):
    shutil.copytree(SAMPLES, folder)
    for name, lines in more_lines.items():
        with (folder / f"{name}.csv").open("a") as file:
            file.writelines(f"{line}\n" for line in lines)
    return folder


class Visitor:
    """Someone with a cookie of their own, who sends the forms of a movie's page."""

    def __init__(self, client, address="127.0.0.1", member=None, movie_id="2"):
        self.client = client.application.test_client()
        self.client.environ_base["REMOTE_ADDR"] = address
        if member:
            self.client.get(client.post(f"/api/users/{member}/sign-in", headers=KEY).json["url"])
        self.form = vote_form(self.client, movie_id)

    def send(self, path, **fields):
        return self.client.post(path, data=self.form | fields)

    def opens(self):
        """What the review's form is opened on."""
        page = self.client.get("/movie_ratings", query_string={"movie_id": self.form["movie_id"]}).text
        return dict(re.findall(r'name="(version|shown_rating)" value="([^"]*)"', page))

    def write(self, opened=None, **fields):
        fields = (opened or self.opens()) | {"rating": "4", "body": "Thoughts", "name": "ann"} | fields
        response = self.send("/movie_reviews", **fields)
        assert response.status_code == 303, words(response)
        return int(response.location.rpartition("#review-")[2])

    def act(self, action, review_id):
        return self.send(f"/movie_reviews/{review_id}/{action}").status_code

    def reads(self):
        return words(self.client.get("/movie_ratings", query_string={"movie_id": self.form["movie_id"]}))


def queue(client, **parameters):
    return words(client.get("/moderation", query_string=parameters, headers=KEY))


def decide(client, review_id, decision, **form):
    return client.post(f"/moderation/{review_id}", data={"decision": decision} | form, headers=KEY)
