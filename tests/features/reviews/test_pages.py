from tests.features.reviews.support import EXPECTED, KEY, Visitor, client_for, listed, listed_ids, meta, post
from tests.webapp.catalogue import MOVIES
from tests.webapp.helpers import vote_form, words


def test_the_page_sorts_and_pages(settings, site):
    site.publish(MOVIES)
    client = client_for(settings)
    ids = [post(client, body=f"Number {number}.") for number in range(11)]
    client.put(f"/reviews/{ids[0]}/helpful")
    for query, alone in ("newest&reviews_page=2", 0), ("helpful&reviews_page=999", 1):
        text = words(client.get(f"/movie_ratings?movie_id=2&reviews={query}"))
        assert (text.count("Number "), f"Number {alone}." in text, "Page 2 of 2" in text) == (1, True, True)


def test_a_refused_review_comes_back_in_its_form(settings, site):
    site.publish(MOVIES)
    client = client_for(settings, writes_per_minute=1)
    form = vote_form(client, "2") | {"rating": "4", "body": "Long thoughts", "name": "ann"}
    for changes, status, cause in [
        ({"csrf_token": ""}, 400, "Allow cookies"),
        ({"photos": "file:///a.jpg"}, 400, "http or https"),
        ({}, 429, "Too many"),
    ]:
        response = client.post("/movie_reviews", data=form | changes)
        assert (response.status_code, cause in words(response), "Long thoughts" in response.text) == (
            status,
            True,
            True,
        )
    assert listed(client) == []


def test_each_fault_of_the_form_is_told_in_its_own_words(settings, site):
    site.publish(MOVIES)
    visitor = Visitor(client_for(settings))
    for changes, said in [
        ({"rating": "9"}, "Choose from 1 to 5 stars."),
        ({"rating": ""}, "Choose from 1 to 5 stars."),
        ({"body": " "}, "Your review is required."),
        ({"summary": "x" * 201}, "The headline is too long"),
        ({"name": "a\0"}, "The name to show must be plain text"),
        ({"photos": "https://a.example " * 11}, "Give up to 10"),
        ({"characteristic-14": "x"}, "leave it at No opinion"),
        ({"characteristic-14": "3"}, "leave it at No opinion"),
    ]:
        response = visitor.send("/movie_reviews", **{"rating": "4", "body": "Thoughts", "name": "ann"} | changes)
        assert (response.status_code, said in words(response)) == (400, True), changes


def test_a_movie_is_shown_while_the_database_is_down(settings, site):
    site.publish(MOVIES)
    site.close()
    (settings.home / "reelrank.sqlite").write_text("not a database" * 100)
    client = client_for(settings)
    page = client.get("/movie_ratings?movie_id=2")
    assert (page.status_code, "Reviews cannot be shown" in page.text) == (200, True)
    assert client.get("/reviews?product_id=2").status_code == 503


def test_an_operator_keeps_hidden_restores_and_responds(imported):
    client = client_for(imported.settings, api_key="key")

    def decide(review_id, **form):
        return client.post(f"/moderation/{review_id}", data=form, headers=KEY).status_code

    def queues_with_spam():
        queries = "queue=reported", "queue=hidden", "product_id=2"
        return ["Buy things" in client.get(f"/moderation?{query}", headers=KEY).text for query in queries]

    assert [client.get("/moderation").status_code, client.post("/moderation/3").status_code] == [401, 401]
    assert queues_with_spam() == [True, False, True]
    assert decide(3, decision="hide") == 303
    client.put("/reviews/3/report")
    assert (queues_with_spam(), meta(client)) == ([False, True, True], EXPECTED["meta"])
    decide(3, decision="restore")
    assert (queues_with_spam(), listed_ids(client)[0]) == ([False, False, True], 3)
    for response in "Sorry.", None:
        decide(3, decision="respond", response=response or " ")
        assert listed(client)[0]["response"] == response
    assert decide(3, decision="burn") == 400
