import pytest

from tests.data_prep.formats.suite import FormatSuite


class TestJsonLines(FormatSuite):
    format = "ratings"
    container = "json-lines"
    file_name = "ratings.jsonl"
    content = (
        '{"userId": 12345678901234567890, "movieId": 2, "rating": 4.5, "time": 964982703, "by": {"userId": 7}}\n'
        '{"rating":"3","time":"2000-07-30T20:45:03+02:00","movieId":"007","userId":"Ren\\u00e9e \\"R\\""}\n'
    )
    bad_row = '{"userId": 1, "movieId": 3, "rat'
    expected = (
        {"user_id": "12345678901234567890", "movie_id": "2", "steps": 8, "time_ms": 964982703000},
        {"user_id": 'Renée "R"', "movie_id": "007", "steps": 5, "time_ms": 964982703000},
    )

    @pytest.mark.parametrize("user", ["null", "true", "[1]", '"\\ud800"', "[" * 50_000], ids=lambda text: text[:8])
    def test_an_id_is_text_or_a_number(self, tmp_path, user):
        line = f'{{"userId": {user}, "movieId": 3, "rating": 4, "time": 964982703}}\n'
        self.check(tmp_path / self.file_name, line + self.content, rejects=1)
