import pytest
from sqlalchemy import text

from reelrank.app import load_settings, open_runtime
from reelrank.db import database
from reelrank.features.reviews.outbox import deliver_votes
from tests.features.reviews.support import Visitor, client_for, queue
from tests.webapp.catalogue import MOVIES

_HIDDEN_REVIEW = """
    INSERT INTO reviews (id, product_id, user_id, rating, recommend, reported, kept_hidden, time_ms, helpfulness,
        relevance, reviewer_name, summary, body)
    VALUES (7, '2', 'ann', 4, TRUE, TRUE, TRUE, 1, 0, 1, 'ann', '', 'Rude')
"""
_UNSENT_VOTE = "INSERT INTO review_outbox (user_id, product_id, stars, time_ms) VALUES ('ann', '2', 4, 1)"


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.cluster)])
def empty_db(request, settings):
    """On PostgreSQL, `either_db` is migrated already."""
    if request.param == "sqlite":
        return settings
    url = request.getfixturevalue("postgres").new_database()
    return load_settings(**settings.model_dump(exclude_unset=True) | {"db": url})


def test_a_review_from_before_edits_were_recorded_can_be_corrected_and_its_vote_is_sent(empty_db, request, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(database, "REVISION", 13)
        with open_runtime(empty_db) as old, old.database.transaction() as connection:
            for statement in _HIDDEN_REVIEW, _UNSENT_VOTE:
                connection.execute(text(statement))
    request.getfixturevalue("site").publish(MOVIES)
    with open_runtime(empty_db) as runtime:
        assert deliver_votes(runtime.master, runtime.database, runtime.queries, runtime.log) == 1
    client = client_for(empty_db, api_key="key")
    assert (Visitor(client, member="ann").write(body="Polite"), "Polite" in queue(client)) == (7, True)
