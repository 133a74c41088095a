import json

import pytest
from sqlalchemy import update

from reelrank.domain.times import now_ms
from reelrank.features.reviews.authors import Authors
from reelrank.features.reviews.moderation import file_report
from reelrank.features.reviews.of_user import erase_reviews, export_reviews
from reelrank.features.reviews.quarantine import prune_rejected
from reelrank.features.reviews.rules import Reader
from reelrank.features.reviews.tables import quarantine
from reelrank.features.reviews.writing import mark_helpful
from tests.features.reviews.support import CONTENT, KEY, client_for, listed_ids, load, meta, post, samples_with, stored
from tests.support.commands import invoke, invoke_json

EVERYTHING = f"{CONTENT} review_marks review_reports review_outbox review_quarantine"


def test_erasing_a_user_leaves_things_as_if_they_had_never_come(imported):
    client, database, before = (
        client_for(imported.settings, api_key="key"),
        imported.database,
        stored(imported, EVERYTHING),
    )
    own = post(client, KEY, user_id="ann", photos=["https://example.com/a.jpg"], characteristics={"14": 1})
    client.put(f"/reviews/{post(client, KEY, user_id='ann', characteristics={'15': 2})}/report", headers=KEY)
    for review_id, user_id in (1, "ann"), (1, "ann"), (own, "bob"):
        mark_helpful(database, review_id, Reader(user_id, user_id))
        file_report(database, review_id, Reader(user_id, user_id), 3)

    held = json.loads(json.dumps(export_reviews(database, "ann")))
    counts = {"reviews": 2, "photos": 1, "characteristic_values": 2, "helpful_marks": 1, "unsent_votes": 2}
    counts["review_reports"] = 1
    assert {name: len(rows) for name, rows in held.items()} == counts | {"quarantined": 0, "review_holds": 0}
    assert held["reviews"][0]["reviewer_email"] == "ann@example.com"
    assert erase_reviews(database, "ann") == counts | {"quarantined": 0, "review_holds": 0}
    assert stored(imported, EVERYTHING) == before


def test_an_imported_author_is_found_by_address_in_the_quarantine_too(either_runtime, tmp_path):
    broken = ["7,2,9,2019-01-01,a,b,1,0,sample1,Sample1@example.com,,0", '8,"cut off,sample1@example.com']
    photos = ["4,7,https://example.com/7.jpg", "5,1,ftp://example.com/1.jpg"]
    load(either_runtime, samples_with(tmp_path / "files", reviews=broken, reviews_photos=photos))
    database = either_runtime.database
    erased = erase_reviews(database, Authors(database).user_id("sample1@example.com"))
    assert (erased["reviews"], erased["photos"], erased["quarantined"]) == (2, 2, 4)
    assert "sample1" not in str(stored(either_runtime, EVERYTHING))
    left = meta(client_for(either_runtime.settings))
    assert (left["ratings"], left["characteristics"]["Size"]["value"]) == ({"3": 1, "5": 1}, "3.5000")
    assert [prune_rejected(database, before_ms) for before_ms in (0, now_ms() + 1)] == [0, 3]


@pytest.mark.parametrize("keeps_the_address", [True, False])  # as the last release did not
def test_a_rejected_review_is_not_theirs_for_mentioning_them(runtime, tmp_path, keeps_the_address):
    broken = [
        '7,2,9,2019-01-01,a,"Ask, max@example.com, why",1,0,max@example.com,bob@example.com,,0',
        '9,2,9,2019-01-01,a,"Ask, max@example.com, why",1,0,nobody,,,0',
        '8,2,4,2019-01-01,a,"never closed max@example.com,1,0,bob,bob@example.com,,0',
    ]
    load(runtime, samples_with(tmp_path / "files", reviews=broken))
    if not keeps_the_address:
        runtime.database.execute(update(quarantine).values(reviewer_email=None))
    user_ids = (Authors(runtime.database).user_id(f"{name}@example.com") for name in ("max", "bob"))
    assert [erase_reviews(runtime.database, user_id)["quarantined"] for user_id in user_ids] == [0, 2]


@pytest.mark.parametrize("member", [None, "ann"])
def test_an_import_does_not_bring_an_erased_author_back(imported, site, tmp_path, member):
    settings, author = imported.settings, Authors(imported.database).user_id("sample1@example.com")
    if member:
        site.publish([])
        invoke(settings, "user", "merge", author, member)
    invoke(settings, "user", "erase", member or author, "--yes")
    before = stored(imported)
    broken = ["7,2,9,2019-01-01,a,b,1,0,sample1,Sample1@example.com,,0", '8,"cut off,sample1@example.com']
    photos = ["4,7,https://example.com/sample1.jpg", "5,1,ftp://example.com/sample1.jpg"]
    files = samples_with(tmp_path / "files", reviews=broken, reviews_photos=photos)
    report = invoke_json(settings, "reviews", "import", str(files))
    assert (report["reviews"]["reasons"]["erased_user"], report["photos"]["reasons"]["erased_user"]) == (4, 4)
    assert stored(imported) == before
    assert "sample1" not in str(stored(imported, EVERYTHING)).lower()

    later = f"70,back,4,{now_ms() + 1000},a,b,1,0,sample1,sample1@example.com,,0"
    load(imported, samples_with(tmp_path / "later", reviews=[later]))
    assert listed_ids(client_for(settings), "back") == [70]


@pytest.mark.parametrize("api_key", [None, "key"])
def test_a_keyless_review_goes_with_the_user_that_it_names(either_runtime, api_key):
    settings = either_runtime.settings
    post(client := client_for(settings, api_key=api_key), user_id=7, body="Of seven")
    other = post(client, user_id=70, email="other@example.com")
    assert [each["body"] for each in invoke_json(settings, "user", "export", "7")["reviews"]] == ["Of seven"]
    invoke(settings, "user", "erase", "7", "--yes")
    assert (listed_ids(client), meta(client)["ratings"]) == ([other], {"4": 1})
    assert "ann@" not in str(stored(either_runtime, EVERYTHING))
