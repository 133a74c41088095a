import pytest

from reelrank.domain.erasure import owner_of

UNCUT = {"user_id": "", "movie_id": "", "rating": ""}  # what earlier releases stored of a line that they could not cut


@pytest.mark.parametrize(
    ("raw", "cells", "owner"),
    [
        ("bob,2,Mad Max,4,oops", {"user_id": "bob", "movie_id": "2"}, "bob"),
        ("1,7.0,nine", {"user_id": " 7.0", "movie_id": "1"}, "7"),
        ("'=a,1,nine", {"user_id": "'=a", "movie_id": "1"}, "=a"),
        ("2,,Max", {"user_id": "", "movie_id": "2"}, None),
        ('bob,2,"user: Max,4', UNCUT, "bob"),
        ('"Max, Mad",2,"4', UNCUT, "Max, Mad"),
        ('"bob,2,Max', UNCUT, "bob"),
        (',Max,"4', UNCUT, None),
        ("2024-03-01T21:50:00,bob,GET /rate/Max", UNCUT | {"rating": "watch"}, "bob"),
        ("7::Max", None, "7"),
        ('{"movie_id": 1, "user_id": 7, "rating":', None, "7"),
        ('{"movie_id": 7, "user_id": "Mad Max", "rating":', None, "Mad Max"),
        ('{"user_id": "Zo\\u00eb \\"Z\\""}', None, 'Zoë "Z"'),
        ('{"show": "user_id: Max, \\"user_id\\": 7", "user_id": "bob"}', None, "bob"),
        ('{"by": {"user_id": "Max"}, "user": "Max", "user_id": "bob"', None, "bob"),
        ('{"event": {"userId": "bob"}}', None, "bob"),
        ('"{\\"user_id\\": \\"bob\\"}"', None, "bob"),
        ("{'user_id': 'bob', 'show': 'Max'}", None, "bob"),
        ("movie=Max user_id=bob", None, "bob"),
        ('[{"user_id": "bob"}, {"user_id": "Max"}]', None, None),
        ('{"type": "edit", "editor": "Max"}', None, None),
        ('{"user_id": null}', None, None),
        ('{"user_id": "Max', None, None),
        ("", None, None),
    ],
)
def test_only_the_user_field_names_the_owner(raw, cells, owner):
    assert owner_of(raw, cells) == owner
