from playwright.sync_api import expect

from tests.features.reviews.support import EXPECTED, KEY, client_for, listed, listed_ids, load, meta, post
from tests.support.waiting import wait_until
from tests.webapp.browsers import visit
from tests.webapp.catalogue import MOVIES, VOTES
from tests.webapp.helpers import logged, vote_form, words

SCRIPT = '<script>document.title = "run"</script><img src=x>'


def test_a_review_with_a_script_is_text_and_a_vote(browser, settings, site):
    site.publish(MOVIES, VOTES)
    load(site.runtime)
    with visit(browser, settings, http_credentials={"username": "", "password": "never-seen"}) as page:
        page.goto("/movie_ratings?movie_id=2")
        expect(page.locator("#count")).to_have_text("2 votes")
        page.get_by_label("Stars").select_option("4")
        for label in "Headline", "Your review", "Name to show":
            page.get_by_label(label).fill(SCRIPT)
        page.get_by_role("button", name="Post my review").click()
        own = page.locator(".review").first
        expect(own.locator(".review-body")).to_have_text(SCRIPT)
        expect(page.locator("#reviews :is(script, img)")).to_have_count(0)

        wait_until(lambda: logged(site), "the server to send the vote")
        site.drain()
        expect(page.locator("#count")).to_have_text("3 votes")
        expect(page.locator("#vote-status")).to_contain_text("Your 4 is counted")

        own.get_by_role("button", name="Helpful (0)").click()
        expect(own.get_by_role("button", name="Helpful (1)")).to_be_disabled()
        own.get_by_role("button", name="Report").click()
        expect(page.locator("#review-count")).to_contain_text("3 reviews")
        page.goto("/moderation")
        page.get_by_label("Public response").first.fill(SCRIPT)
        page.get_by_role("button", name="Restore").first.click()
        expect(page.locator(".review")).to_have_count(1)
        page.goto("/movie_ratings?movie_id=2&reviews=newest")
        expect(own.locator(".response span")).to_have_text(SCRIPT)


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
        ({"csrf_token": ""}, 400, "csrf_token"),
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
    assert [decide(99, decision="restore"), decide(3, decision="burn")] == [404, 400]
