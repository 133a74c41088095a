"""Helpful marks, reports, and the operator's answers to them."""

from reelrank.features.reviews.of_user import erase_reviews
from reelrank.webapp.auth.api_keys import create_key
from tests.features.reviews.support import KEY, Visitor, client_for, decide, listed, listed_ids, meta, post, queue


def waiting(client):
    return client.get("/dashboard/data", headers=KEY).json["reported_reviews"]


def test_three_reporters_hide_a_review_and_cannot_once_it_is_cleared(keyed):
    review_id = (author := Visitor(keyed)).write(body="Disputed")
    reporters = [Visitor(keyed) for _ in range(3)]

    def report(*visitors):
        assert {visitor.act("report", review_id) for visitor in visitors} == {303}
        return "shown" if listed(keyed) else "hidden"

    assert (report(*reporters[:2] * 2), waiting(keyed)) == ("shown", 1)
    assert "On show. Reported by 2 of the 3" in queue(keyed)
    assert (report(reporters[2]), meta(keyed)["ratings"], waiting(keyed)) == ("hidden", {}, 1)
    decide(keyed, review_id, "restore")
    assert (waiting(keyed), "Disputed" in queue(keyed, queue="cleared"), meta(keyed)["ratings"]) == (0, True, {"4": 1})

    assert (report(*reporters), "it stays" in reporters[0].reads()) == ("shown", True)
    assert ("Cleared on" in queue(keyed), "Reported again by 3" in queue(keyed)) == (True, True)
    decide(keyed, review_id, "restore")
    assert (report(*reporters), waiting(keyed)) == ("shown", 0)
    author.write(body="Another text")
    assert (report(*reporters), "Cleared on" in queue(keyed)) == ("hidden", False)


def test_new_cookies_at_one_address_are_one_reporter_but_members_are_not(keyed):
    review_id = post(keyed)
    for _ in range(3):
        Visitor(keyed, "192.0.2.1").act("report", review_id)
    assert "Reported by 1 of" in queue(keyed)
    decide(keyed, review_id, "restore")
    for visitor in Visitor(keyed, "192.0.2.1"), Visitor(keyed, "192.0.2.2"), Visitor(keyed, "192.0.2.1", "ann"):
        visitor.act("report", review_id)
    assert "Reported by 2 of" in queue(keyed)


def test_the_reports_of_a_banned_or_erased_user_do_not_count(keyed, either_runtime):
    review_id = post(keyed)
    for member in "ann", "bob":
        Visitor(keyed, member=member).act("report", review_id)
    keyed.put("/api/users/ann/ban", headers=KEY)
    assert "Reported by 1 of" in queue(keyed)
    assert (erase_reviews(either_runtime.database, "bob")["review_reports"], waiting(keyed)) == (1, 0)
    keyed.delete("/api/users/ann/ban", headers=KEY)
    assert waiting(keyed) == 1


def test_a_strangers_report_to_the_api_is_one_of_three_and_a_restore_sticks(either_db):
    plain = client_for(either_db, api_key="key")
    review_id = post(plain)

    def shown_after(client, *hosts, headers=None):
        for host in hosts:
            address = {"REMOTE_ADDR": f"192.0.2.{host}"}
            assert client.post(f"/reviews/{review_id}/report", environ_base=address, headers=headers).status_code == 204
        return listed_ids(client) == [review_id]

    assert [shown_after(plain, 1, 1, 1, 2), waiting(plain), shown_after(plain, 3)] == [True, 1, False]
    decide(plain, review_id, "restore")
    assert [shown_after(plain, 1, 2, 3, 4), shown_after(plain, 1, headers=KEY)] == [True, False]
    decide(plain, review_id, "restore")
    assert not shown_after(client_for(either_db, api_key="key", review_keyless_report_hides=True), 1)
    assert plain.post("/reviews/99/report").status_code == 404


def test_an_editor_moderates_with_a_key_that_opens_nothing_else(settings, runtime):
    client = client_for(settings, api_key="key", review_writes_need_key=True)
    review_id = post(client, headers=KEY)
    key = create_key(runtime.database, "ann", "editor")
    assert client.put(f"/reviews/{review_id}/report", headers={"Authorization": f"Bearer {key}"}).status_code == 204
    assert not listed(client)
    assert client.put(f"/reviews/{review_id}/helpful", headers={"Authorization": f"Bearer {key}"}).status_code == 403
    pages = {path: client.get(path, auth=("Ann", key)).status_code for path in ("/moderation", "/dashboard")}
    assert pages == {"/moderation": 200, "/dashboard": 401}


def test_without_keys_only_a_local_report_hides_at_once(settings):
    review_id = post(client := client_for(settings))
    for headers, shown in ({"X-Forwarded-For": "192.0.2.1"}, [review_id]), ({}, []):
        assert client.put(f"/reviews/{review_id}/report", headers=headers).status_code == 204
        assert listed_ids(client) == shown


def test_new_cookies_behind_an_unlisted_proxy_are_one_reporter(keyed):
    review_id = post(keyed)
    for host in range(3):
        (visitor := Visitor(keyed)).client.environ_base["HTTP_X_FORWARDED_FOR"] = f"192.0.2.{host}"
        visitor.act("report", review_id)
    assert "Reported by 1 of" in queue(keyed)


def test_a_helpful_mark_counts_once_for_each_client_unless_it_is_trusted(keyed, either_runtime):
    path = f"/reviews/{(review_id := post(keyed))}/helpful"

    def helpfulness():
        return listed(keyed)[0]["helpfulness"]

    for address in "192.0.2.1", "192.0.2.1", "2001:db8::1", "2001:db8::2":
        assert keyed.put(path, environ_base={"REMOTE_ADDR": address}).status_code == 204
    assert (helpfulness(), keyed.put("/reviews/99/helpful").status_code) == (2, 404)
    for _ in range(2):
        keyed.put(path, headers=KEY)
    assert helpfulness() == 4

    neighbours = [Visitor(keyed, "192.0.2.2") for _ in range(2)]
    for visitor in *neighbours, Visitor(keyed, "192.0.2.1"), Visitor(keyed, "192.0.2.1", "ann"):
        assert visitor.act("helpful", review_id) == 303
    assert helpfulness() == 6
    for visitor, left in zip(neighbours, (6, 5), strict=True):
        with keyed.application.app_context(), visitor.client.session_transaction() as session:
            erase_reviews(either_runtime.database, session["visitor"])
        assert helpfulness() == left


def test_a_form_changes_the_response_only_if_it_was_edited_and_is_not_stale(keyed):
    review_id = post(keyed)
    for decision, form, status, saved in [
        ("respond", {"response": "One\r\nTwo", "seen_response": ""}, 303, "One\nTwo"),
        ("restore", {"response": ""}, 303, "One\nTwo"),
        ("respond", {"response": "Old", "seen_response": "Old"}, 303, "One\nTwo"),
        ("hide", {"response": "Mine", "seen_response": ""}, 409, "One\nTwo"),
        ("hide", {"response": "Mine\0", "seen_response": "One\r\nTwo"}, 400, "One\nTwo"),
        ("restore", {"response": "Mine", "seen_response": "One\r\nTwo"}, 303, "Mine"),
        ("respond", {"response": "", "seen_response": "Mine"}, 303, None),
    ]:
        answer = decide(keyed, review_id, decision, **form)
        assert (answer.status_code, listed(keyed)[0]["response"]) == (status, saved), form
        assert status == 303 or ">Mine" in answer.text


def test_reviews_are_found_by_title_or_id(keyed):
    for product_id in 1, 2, 3, 4, "a shirt":
        post(keyed, product_id=product_id, body=f"About {product_id}.")
    for words, found in ("the matrix", [1]), ("Hamlet", [3, 4]), ("a shirt", ["a shirt"]), ("2", [2]), ("\0", []):
        text = queue(keyed, movie=words)
        assert (text.count("About "), all(f"About {each}." in text for each in found)) == (len(found), True), words


def test_no_decision_is_taken_on_an_older_text(keyed):
    review_id = (author := Visitor(keyed)).write()
    Visitor(keyed).act("report", review_id)
    seen = author.opens()["version"]
    author.write(rating="1")
    assert decide(keyed, review_id, "respond", version=seen, response="Sorry").status_code == 303
    author.write(photos="https://a.example/rude.jpg")
    for decision, form in ("restore", {}), ("hide", {}), ("respond", {"response": "Thanks"}):
        assert decide(keyed, review_id, decision, version=seen, **form).status_code == 409
    assert (waiting(keyed), listed(keyed)[0]["response"]) == (1, "Sorry")
