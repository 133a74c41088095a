from tests.data_prep.formats.suite import FormatSuite


class TestTags(FormatSuite):
    format = "tags"
    file_name = "tags.csv"
    content = 'userId,movieId,tag,timestamp\n2,60756,funny,1445714994\n2,7,"  dark,  comedy",1445714996\n'
    bad_row = "2,7,,1445714996"
    expected = ({"user_id": "2", "tag": "funny", "time_ms": 1445714994000}, {"movie_id": "7", "tag": "dark, comedy"})


class TestKaggleCredits(FormatSuite):
    format = "kaggle-credits"
    file_name = "credits.csv"
    content = """cast,crew,id\n"[{'name': 'Al', 'order': 0}]","[{'job': 'Director', 'name': 'Mann'}]",949\n[],[],7\n"""
    bad_row = "[],[],1997-08-20"
    expected = ({"tmdb_id": "949", "cast": ["Al"], "directors": ["Mann"]}, {"tmdb_id": "7", "cast": None})


class TestKaggleKeywords(FormatSuite):
    format = "kaggle-keywords"
    file_name = "keywords.csv"
    content = """id,keywords\n949,"[{'id': 642, 'name': 'robbery'}]"\n7,[]\n"""
    bad_row = "x,[]"
    expected = ({"tmdb_id": "949", "tags": ["robbery"]}, {"tmdb_id": "7", "tags": None})
