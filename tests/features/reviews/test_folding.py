import pytest

from reelrank.features.reviews.routes.movie_page import folded


@pytest.mark.parametrize("text", ["Short.", "One.\n\nTwo.", "word " * 200 + "end"])
def test_an_ordinary_text_is_whole(text):
    assert folded(text) == (text, "")


@pytest.mark.parametrize("gap", ["\n", "\r", " \n", "\u2028", "\u200b\n", "a\n", "many words ", "映画です。"])
def test_a_long_text_has_a_short_beginning_and_loses_no_word(gap):
    text = f"Start{gap * 300}end"
    beginning, rest = folded(text)
    assert (len(beginning) <= 700, beginning.count("\n") < 8, "\n\n\n" in rest) == (True, True, False)
    assert "".join((beginning + rest).split()) == "".join(text.split())
