import csv
import re
import unicodedata

import pytest

from reelrank.domain.titles import normalise, parse_title, without_article
from tests.data_prep.support import REAL_DATA, needs_real_data

TITLES = {
    "Matrix, The (1999)": ("The Matrix", 1999, ()),
    " Father,  The (2020) ": ("The Father", 2020, ()),
    "Good, the Bad and the Ugly, The (1966)": ("The Good, the Bad and the Ugly", 1966, ()),
    "Boot, Das (Boat, The) (1981)": ("Das Boot", 1981, ("The Boat",)),
    "Atalante, L' (1934)": ("L'Atalante", 1934, ()),
    "Atalante, L\u2019 (1934)": ("L\u2019Atalante", 1934, ()),
    "Seven (a.k.a. Se7en) (1995)": ("Seven", 1995, ("Se7en",)),
    "(500) Days of Summer (2009)": ("(500) Days of Summer", 2009, ()),
    "Frontière(s) (2007)": ("Frontière(s)", 2007, ()),
    "Die, Mommie, Die (2003)": ("Die, Mommie, Die", 2003, ()),
    "Play It Again, Sam (1972)": ("Play It Again, Sam", 1972, ()),
    "Fawlty Towers (1975-1979)": ("Fawlty Towers", 1975, ()),
    "2001: A Space Odyssey": ("2001: A Space Odyssey", None, ()),
    "Birdman: Or (The Virtue of Ignorance) (2014)": ("Birdman: Or (The Virtue of Ignorance)", 2014, ()),
    "Gull or (How to Fly) (Möwe, Die)": ("Gull or (How to Fly)", None, ("Die Möwe",)),
    "Hommage à Zgougou (et salut à Sabine)": ("Hommage à Zgougou (et salut à Sabine)", None, ()),
    "Human Centipede, The (First Sequence) (2009)": ("The Human Centipede (First Sequence)", 2009, ()),
    "Mania (Vol. 2)": ("Mania (Vol. 2)", None, ()),
    "Golden Age, The (Âge d'Or, L')": ("The Golden Age", None, ("L'Âge d'Or",)),
    "Âge d'Or (Golden Age)": ("Âge d'Or", None, ("Golden Age",)),
    "Me and You (io e te)": ("Me and You", None, ("io e te",)),
    "(1984)": ("(1984)", None, ()),
}


@pytest.mark.parametrize("text", TITLES)
def test_parse_title(text):
    assert parse_title(text) == TITLES[text]


@pytest.mark.parametrize(
    ("text", "expected"),
    [("The Matrix", "matrix"), ("Amélie", "amelie"), ("M*A*S*H", "mash"), ("Æon & Co.", "aeon and co"), ("The", "the")],
)
def test_the_form_in_which_titles_are_compared(text, expected):
    assert without_article(normalise(text)) == expected


@pytest.mark.parametrize(
    ("written", "typed"),
    [
        ("Ζορμπάς", "ζορμπασ"),
        ("Ёлки", "елки"),
        ("وَجْدَة", "وجدة"),
        ("שָׁלוֹם", "שלום"),
        ("ﾊﾟｽ", "パス"),
        ("Bố Già", "bo gia"),
    ],
)
def test_accents_and_pointing_may_be_left_out(written, typed):
    assert normalise(written) == normalise(typed)


@pytest.mark.parametrize("words", ["किला काला कुल", "パス バス ハス", "ปู ปี ป่า ป้า", "காதல் கதல", "밤 봄 바"])
def test_other_marks_are_letters(words):
    assert normalise(unicodedata.normalize("NFD", words)) == words


@needs_real_data
def test_real_titles_lose_their_year_and_no_word():
    with (REAL_DATA / "ml-latest-small/movies.csv").open(encoding="utf-8") as file:
        texts = [row["title"] for row in csv.DictReader(file)]
    lines = (REAL_DATA / "movietweetings-100k/movies.dat").read_text(encoding="utf-8").splitlines()
    for text in texts + [line.split("::")[1] for line in lines]:
        title, year, others = parse_title(text)
        assert (year is None) == (re.search(r"\(\d{4}", text) is None), text
        assert not re.search(r", (The|An?)$|\(\d{4}\)$", title), text
        lost = set(re.findall(r"\w+", text)) - set(re.findall(r"\w+", " ".join([title, *others, str(year)])))
        assert all(word.isdigit() or word.lower() in ("a", "k", "aka") for word in lost), text
