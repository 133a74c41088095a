def test_watches_are_listed_newest_first_and_are_no_votes(client, published, master):
    watches = [{"user_id": 9, "movie_id": movie, "timestamp": time} for movie, time in [(6, 10), ("x", 20), (6, 30)]]
    response = client.post("/api/watches", json=watches)
    assert (response.status_code, response.json["accepted"]) == (202, 3)
    published.drain()
    first = client.get("/api/users/9/watches?limit=1").json
    assert first["results"] == [{"movie_id": "6", "title": "Unseen", "timestamp": "1970-01-01T00:00:30.000Z"}]
    assert client.get("/api/users/9/watches", query_string={"cursor": first["next"]}).json == {
        "results": [{"movie_id": "x", "title": None, "timestamp": "1970-01-01T00:00:20.000Z"}],
        "next": None,
    }
    assert client.get("/api/movies/6").json["count"] == 0
    assert client.get("/api/users/9/ratings").json["results"] == []
    assert master.manifest().scale is None, "only ratings set the scale"


def test_a_bad_watch_names_its_field_and_none_of_its_list_is_taken(client, published):
    response = client.post("/api/watches", json=[{"user_id": 9, "movie_id": 6}, {"user_id": 9, "movie_id": " "}])
    assert (response.status_code, "[1].movie_id" in response.json["message"]) == (400, True)
    assert published.log.extent().end == {0: 0}


def test_with_a_key_set_watches_need_it(new_client, published):
    client = new_client(api_key="secret")
    assert client.post("/api/watches", json={"user_id": 9, "movie_id": 6}).status_code == 401
    assert client.get("/api/users/9/watches").status_code == 401
