import json

from reelrank.domain.times import now_ms
from reelrank.features.reviews.authors import Authors
from reelrank.features.reviews.personal import erase_reviews, export_reviews
from reelrank.features.reviews.quarantine import prune_rejected
from reelrank.features.reviews.reporting import Reporter, file_report
from reelrank.features.reviews.writing import mark_helpful
from tests.features.reviews.support import CONTENT, KEY, client_for, load, meta, post, samples_with, stored

EVERYTHING = f"{CONTENT} review_marks review_reports review_outbox review_quarantine"


def test_erasing_a_user_leaves_things_as_if_they_had_never_come(imported):
    client, database, before = (
        client_for(imported.settings, api_key="key"),
        imported.database,
        stored(imported, EVERYTHING),
    )
    own = post(client, KEY, user_id="ann", photos=["https://example.com/a.jpg"], characteristics={"14": 1})
    client.put(f"/reviews/{post(client, KEY, user_id='ann', characteristics={'15': 2})}/report")
    for review_id, user_id in (1, "ann"), (1, "ann"), (own, "bob"):
        mark_helpful(database, review_id, user_id)
        file_report(database, review_id, Reporter(user_id, user_id), 3)

    held = json.loads(json.dumps(export_reviews(database, "ann")))
    counts = {"reviews": 2, "photos": 1, "characteristic_values": 2, "helpful_marks": 1, "unsent_votes": 2}
    counts["review_reports"] = 1
    assert {name: len(rows) for name, rows in held.items()} == counts | {"quarantined": 0}
    assert held["reviews"][0]["reviewer_email"] == "ann@example.com"
    assert erase_reviews(database, "ann") == counts | {"quarantined": 0}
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
