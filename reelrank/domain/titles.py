"""Film titles: MovieLens's way of writing them, and the forms in which search and import compare them."""

import re
import unicodedata
from typing import NamedTuple

MAX_TITLE_LENGTH = 500

_ARTICLES = "The|An?|L['\u2019]|Les?|La|Une?|Der|Die|Das|Eine?|El|Los|Las|Una|Il|Lo|Gli|I|Os?|As|De|Het|Den|Det|En"
_MOVED_ARTICLE = re.compile(rf"(.+?), ?({_ARTICLES})(:.*| \([^()]*\))?", re.IGNORECASE)
_LEADING_ARTICLE = re.compile(r"(?:the|an?|l|les?|la|el|il|der|das) (?=\S)")
_OPTIONAL_ARTICLE = re.compile(r"^(?:the|an?) ")  # whereas "la story" is L.A. Story
_FINAL_YEAR = re.compile(r"\(\s*((?:18|19|20|21)\d\d)\s*(?:[-\u2013]\s*(?:\d{4})?\s*)?\)+$")
_FINAL_BRACKETS = re.compile(r"(?<=\S) ?\(((?:[^()]|\([^()]*\))+)\)$")
# Final brackets hold another title, unless they belong to this one.
_OWN_BRACKETS = re.compile(
    r"""(?: \S\([a-z]{1,3}\)                                # Frontière(s)
        | (?:[:,]\ [Oo]r|\ or|\ and|[:,&]|\ -)\ ?\([^()]*\) # Birdman: Or (The Unexpected Virtue of Ignorance)
        | \((?:[Oo]r[,:]?|and|but|et|ou|und|oder)\ [^()]*\) # Hommage à Zgougou (et salut à Sabine Mamou)
        | \((?i:(?:part|vol\.?|volume|chapter|episode)\ \w+ # Dune (Part Two)
            | (?:first|second|third|final|full)\ (?:part|sequence))\)
    )$""",
    re.VERBOSE,
)
_BEFORE_A_SUBTITLE = re.compile(r"(?:,? or)?(?:: (?:or\b)?|\uff1a| [-\u2013\u2014] | \()", re.IGNORECASE)
_ALSO_KNOWN_AS = re.compile(r"^a\.?k\.?a\.? ", re.IGNORECASE)
# Marks that people leave out. All others are letters, such as Indic and Thai vowel signs and the voicing of kana.
_OPTIONAL_MARKS = re.compile(
    r"[\u0300-\u036f\u0483-\u0489\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe20-\ufe2f"  # Latin, Greek and Cyrillic
    r"\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7"  # Hebrew pointing
    r"\u0610-\u061a\u0640\u064b-\u065f\u0670\u06d6-\u06ed\u0730-\u074a"  # Arabic and Syriac pointing
    r"\u00ad\u200c\u200d\ufe00-\ufe0f\U000e0100-\U000e01ef]"  # hints on how to draw a word
)
_MARK_OR_PUNCTUATION = re.compile(r"[^\w ]|_")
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
    while (match := _FINAL_BRACKETS.search(text)) and not _OWN_BRACKETS.search(text):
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
    """Lower-case words without accents, pointing or punctuation."""
    letters = _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFKD", text).casefold()).translate(_PLAIN_SPELLING)
    words = _MARK_OR_PUNCTUATION.sub(lambda sign: sign[0] if unicodedata.category(sign[0])[0] == "M" else " ", letters)
    return unicodedata.normalize("NFC", " ".join(words.split()))


def parts_of(title: str) -> list[str]:
    """Normalised: `Star Wars: Episode IV - A New Hope` has three."""
    return list(filter(None, map(normalise, _BEFORE_A_SUBTITLE.split(title))))


def without_article(normalised: str) -> str:
    match = _LEADING_ARTICLE.match(normalised)
    return normalised[match.end() :] if match else normalised


def spellings_of(normalised: str) -> set[str]:
    """Two titles are alike if they share one: with and without the article, in full and in short forms.

    Spaces go, so "spiderman2" is "Spider-Man II".
    """
    forms = {normalised, _short_form(normalised)}
    return {spelling.replace(" ", "") for form in forms for spelling in (form, without_article(form))}


def short_titles(title: str) -> set[str]:
    """Normalised: Star Wars, A New Hope, Star Wars: A New Hope and so on. One word of a subtitle says too little."""
    parts = parts_of(title)
    starts = [" ".join(parts[:at]) for at in range(1, len(parts))]
    ends = [" ".join(parts[at:]) for at in range(1, len(parts))]
    return {*starts, *(end for end in ends if " " in without_article(end)), *(f"{parts[0]} {end}" for end in ends[1:])}


def is_name_of(typed: str, title: str) -> bool:
    """Stricter than a shared spelling. People drop articles and hyphens, but The Predator is not Predator."""
    if "!" in typed and "!" not in title:
        return False
    names = _names(title)
    return not _names(typed).isdisjoint(names | {_OPTIONAL_ARTICLE.sub("", name) for name in names})


def _names(title: str) -> set[str]:
    """One word is not shortened: Nine is not 9, and Brothers is not Bros."""
    texts = map(normalise, {title, title.replace("-", "")})
    return {_short_form(text) if " " in without_article(text) else text for text in texts}


def _short_form(normalised: str) -> str:
    return _BEFORE_A_NUMBER.sub("", _FIRST_PART.sub(r"\1 1", shortened(normalised)))


def shortened(normalised: str) -> str:
    return " ".join([SHORT_FORMS.get(word, word) for word in normalised.split()])
