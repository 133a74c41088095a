"""Film titles: MovieLens's way of writing them, and the forms in which search and import compare them."""

import re
import unicodedata
from typing import NamedTuple

MAX_TITLE_LENGTH = 500

_ARTICLES = "The|An?|L['\u2019]|Les?|La|Une?|Der|Die|Das|Eine?|El|Los|Las|Una|Il|Lo|Gli|I|Os?|As|De|Het|Den|Det|En"
_MOVED_ARTICLE = re.compile(rf"(.+?), ?({_ARTICLES})(:.*)?", re.IGNORECASE)
_LEADING_ARTICLE = re.compile(r"(?:the|an?|l|les?|la|el|il|der|das) (?=\S)")
_FINAL_YEAR = re.compile(r"\(\s*((?:18|19|20|21)\d\d)\s*(?:[-\u2013]\s*(?:\d{4})?\s*)?\)+$")
_FINAL_BRACKETS = re.compile(r"(?<=\S) ?\(((?:[^()]|\([^()]*\))+)\)$")
_WORD_ENDING = re.compile(r"\([a-z]{1,3}\)")  # as in Frontière(s)
_ALSO_KNOWN_AS = re.compile(r"^a\.?k\.?a\.? ", re.IGNORECASE)
# Letters that Unicode does not take apart into a base and an accent, and marks that join a word.
_PLAIN_SPELLING = str.maketrans(
    {"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "\u0131": "i", "&": " and "}
    | dict.fromkeys("'\u2019`.*", "")
)
_TEENS = "fourteen fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
# Sequels and counts are typed as digits, however the poster spells them, and some words are typed either way.
SHORT_FORMS = {
    word: str(number)
    for words in ("ii iii iv v vi vii viii ix x", "two three four five six seven eight nine ten eleven twelve thirteen")
    for number, word in enumerate(words.split(), start=2)
} | {
    **{word: str(number) for number, word in enumerate(_TEENS.split(), start=14)},
    **{word: f"{tens}0" for tens, word in enumerate(_TENS.split(), start=2)},
    "one": "1",
    "brothers": "bros",
    "doctor": "dr",
    "episode": "ep",
    "junior": "jr",
    "mister": "mr",
    "part": "pt",
    "saint": "st",
    "street": "st",
    "versus": "vs",
    "volume": "vol",
}
_BEFORE_A_NUMBER = re.compile(r"\b(?:pt|vol) (?=\d)")
_FIRST_PART = re.compile(r"\b(pt|vol|ep|chapter) i\b")


class Title(NamedTuple):
    title: str
    year: int | None
    other_titles: tuple[str, ...]


def parse_title(text: str) -> Title:
    """`Seven Samurai, The (Shichinin no samurai) (1954)` is `The Seven Samurai`, 1954, and one other title."""
    text, year = split_year(" ".join(text.split()))
    others: list[str] = []
    while (match := _FINAL_BRACKETS.search(text)) and not _WORD_ENDING.fullmatch(match[0]):
        others.insert(0, _article_in_front(_ALSO_KNOWN_AS.sub("", match[1].strip())))
        text = text[: match.start()]
    return Title(_article_in_front(text), year, tuple(others))


def split_year(text: str) -> tuple[str, int | None]:
    if (match := _FINAL_YEAR.search(text)) and match.start():
        return text[: match.start()].rstrip(), int(match[1])
    return text, None


def _article_in_front(title: str) -> str:
    if not (match := _MOVED_ARTICLE.fullmatch(title)):
        return title
    name, article, subtitle = match.groups(default="")
    if subtitle and article.lower() not in ("the", "a", "an"):
        return title
    if name.lower().startswith((f"{article.lower()} ", f"{article.lower()},")) or (article == "I" and "," in name):
        return title  # "Die, Mommie, Die" and "Me, Myself, I" end in words, not articles
    space = "" if article.endswith(("'", "\u2019")) else " "
    return f"{article}{space}{name}{subtitle}"


def normalise(text: str) -> str:
    """Lower-case words without accents or punctuation."""
    letters = unicodedata.normalize("NFKD", text).casefold()
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter)).translate(_PLAIN_SPELLING)
    return " ".join(re.findall(r"[^\W_]+", plain))


def without_article(normalised: str) -> str:
    match = _LEADING_ARTICLE.match(normalised)
    return normalised[match.end() :] if match else normalised


def spellings_of(normalised: str) -> set[str]:
    """Two titles are the same if they share one: with and without the article, in full and in short forms.

    Spaces go, so "spiderman2" is "Spider-Man II".
    """
    forms = {normalised, _BEFORE_A_NUMBER.sub("", _FIRST_PART.sub(r"\1 1", shortened(normalised)))}
    return {spelling.replace(" ", "") for form in forms for spelling in (form, without_article(form))}


def shortened(normalised: str) -> str:
    return " ".join(SHORT_FORMS.get(word, word) for word in normalised.split())
