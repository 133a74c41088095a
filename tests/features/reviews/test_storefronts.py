import pytest

from tests.features.reviews.support import KEY, client_for, post, review

SHOP = {"Origin": "https://shop.example"}
ALLOWED = "Access-Control-Allow-Origin"


def test_only_named_origins_can_read_and_write(settings):
    client = client_for(settings, review_origins="https://Shop.example/, http://[::1]:3000")
    asking = {"Access-Control-Request-Method": "PUT", "Access-Control-Request-Headers": "authorization"}
    preflight = client.options("/reviews/1/helpful", headers=SHOP | asking).headers
    assert (preflight[ALLOWED], preflight["Access-Control-Allow-Headers"]) == (SHOP["Origin"], "authorization")
    assert client.get("/reviews", headers=SHOP).headers[ALLOWED] == SHOP["Origin"]  # on an error too
    assert ALLOWED not in client.get("/api/genres", headers=SHOP).headers
    assert ALLOWED in client.get("/reviews?product_id=2", headers={"Origin": "http://[::1]:3000"}).headers
    review_id = post(client, SHOP)
    for origin in "https://shop.example.evil.example", "https://shopxexample", "http://1:3000", "null":
        response = client.post(f"/reviews/{review_id}/report", headers={"Origin": origin})
        assert (response.status_code, ALLOWED in response.headers) == (403, False), origin


@pytest.mark.parametrize("origins", [SHOP["Origin"], "*"])
@pytest.mark.parametrize("path", ["/reviews", "/reviews/meta"])
def test_a_storefront_may_read_what_it_asks_for(settings, origins, path):
    client = client_for(settings, review_origins=origins)
    sent = SHOP | {"X-Request-Id": "the-same"}
    named = client.get(f"{path}?product_id=2", headers=sent).headers
    assert named == client.head(f"{path}?product_id=2", headers=sent).headers
    other = client.get(f"{path}?product_id=2", headers={"Origin": "https://other.example"}).headers
    assert (named[ALLOWED], ALLOWED in other) == (SHOP["Origin"], origins == "*")


def test_writes_without_the_key_are_limited(settings):
    client = client_for(settings, api_key="key", writes_per_minute=2)
    path = f"/reviews/{post(client, {'Authorization': 'token of another service'})}/helpful"
    assert [client.put(path).status_code for _ in range(2)] == [204, 429]
    assert client.post("/reviews", json=review(email="bob@example.com")).status_code == 429
    assert client.put(path, environ_base={"REMOTE_ADDR": "192.0.2.1"}).status_code == 204
    assert client.put(path, headers=KEY).status_code == 204


def test_with_no_key_set_an_author_is_still_limited(settings):
    client = client_for(settings, writes_per_minute=1)
    assert [client.post("/reviews", json=review()).status_code for _ in range(2)] == [201, 429]


def test_writes_can_be_made_to_need_the_key(settings):
    client = client_for(settings, api_key="key", review_writes_need_key=True)
    assert client.post("/reviews", json=review()).status_code == 401
    assert client.put(f"/reviews/{post(client, KEY)}/report").status_code == 401
    assert client.post("/movie_reviews/1/report").status_code == 403
    assert client.get("/reviews?product_id=2").status_code == 200
