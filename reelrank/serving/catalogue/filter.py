"""A filter as a value, and the reading of one from its text, which is a SQL condition. Nothing here runs as SQL."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, cast

import msgspec
from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken

from reelrank.domain.errors import InvalidValue

MAX_LENGTH = 2000  # characters
MAX_TERMS = 50
MAX_DEPTH = 20  # of brackets and NOTs

Value = bool | int | float | str
Operator = Literal["=", "!=", "<", "<=", ">", ">=", "IS NULL", "IS NOT NULL"]


class Term(msgspec.Struct, frozen=True):
    """`=` and `!=` with several values are IN and NOT IN."""

    name: str
    operator: Operator
    values: tuple[Value, ...] = ()
    at: int = 0  # its first character's number, if it was written in a filter


class Not(msgspec.Struct, frozen=True):
    parts: tuple["Filter"]


class AllOf(msgspec.Struct, frozen=True):
    parts: tuple["Filter", ...]


class AnyOf(msgspec.Struct, frozen=True):
    parts: tuple["Filter", ...]


Filter = Term | Not | AllOf | AnyOf

NO_FILTER = AllOf(())


class BadFilter(InvalidValue):
    def __init__(self, problem: str, at: int = 0) -> None:
        super().__init__("filter", f"at character {at}: {problem}" if at else problem)


def shorthand(
    *,
    genre: Sequence[str] = (),
    tag: Sequence[str] = (),
    person: Sequence[str] = (),
    year_from: int | None = None,
    year_to: int | None = None,
    type: str = "",
) -> AllOf:
    """What the parameters of these names stand for."""
    names = {"genre": genre, "tag": tag, "person": person, "type": [type] if type else []}
    terms = [Term(name, "=", (value,)) for name, values in names.items() for value in values]
    if year_from is not None:
        terms.append(Term("year", ">=", (year_from,)))
    if year_to is not None:
        terms.append(Term("year", "<=", (year_to,)))
    return AllOf(tuple(terms))


def all_of(*filters: Filter) -> AllOf:
    return AllOf(tuple(part for one in filters for part in (one.parts if isinstance(one, AllOf) else [one])))


def terms_of(wanted: Filter) -> list[Term]:
    return [wanted] if isinstance(wanted, Term) else [term for part in wanted.parts for term in terms_of(part)]


@lru_cache(maxsize=256)
def parse_filter(text: str) -> Filter:
    """Raises `BadFilter`. Its names and types are checked when it meets a catalogue."""
    if len(text) > MAX_LENGTH:
        raise BadFilter(f"may have up to {MAX_LENGTH:,} characters")
    if not text.strip():
        return NO_FILTER
    try:
        parsed = cast(Filter, _PARSER.parse(text))
    except UnexpectedCharacters as error:
        raise _unreadable(text, error.pos_in_stream or 0) from None
    except UnexpectedToken as error:
        raise _unexpected(text, error) from None
    if not isinstance(parsed, Term) and _count_terms(parsed, MAX_DEPTH) > MAX_TERMS:
        at = terms_of(parsed)[MAX_TERMS].at
        raise BadFilter(f"there may be up to {MAX_TERMS} terms. IN with all its values is one", at)
    return parsed


def _count_terms(wanted: Not | AllOf | AnyOf, depth_left: int) -> int:
    """Raises `BadFilter` if they lie too deep. Only NOT and a pair of brackets have a single part."""
    if (depth_left := depth_left - (len(wanted.parts) == 1)) < 0:
        raise BadFilter(f"may have up to {MAX_DEPTH} brackets and NOTs inside one another")
    return sum([1 if isinstance(part, Term) else _count_terms(part, depth_left) for part in wanted.parts])


def _unreadable(text: str, start: int) -> BadFilter:
    rest = text[start:]
    rule = next((rule for pattern, rule in _RULES.items() if re.match(pattern, rest, re.IGNORECASE)), "")
    return BadFilter(f"cannot read {rest[:20]!r}{rule and '. '}{rule}", start + 1)


def _unexpected(text: str, error: UnexpectedToken) -> BadFilter:
    token, possible = error.token, error.accepts
    expected = " or ".join(words for name, words in _EXPECTED.items() if name in possible)
    if token.type == "$END":
        return BadFilter(f"expected {expected}, but the filter ends", len(text) + 1)
    if re.match(_BROKEN_LIST, text[(start := token.start_pos or 0) :], re.IGNORECASE):
        return _unreadable(text, start)
    return BadFilter(f"expected {expected}, and not {token.strip()[:20]!r}", start + 1)


class _Reader(Transformer[Token, Filter]):
    """A method for each rule of the grammar, which is called with its parts as soon as they are read."""

    def any_of(self, parts: list[Filter]) -> Filter:
        return AnyOf(tuple(parts))

    def all_of(self, parts: list[Filter]) -> Filter:
        return AllOf(tuple(parts))

    def negation(self, parts: list[Filter]) -> Filter:
        return Not((parts[0],))

    def TERM(self, token: Token) -> Filter:  # noqa: N802 - lark finds it by the token's name
        [(name, symbol, words, values)] = _TERM_PARTS.findall(token)
        operator, at = symbol or " ".join(words.upper().split()), (token.start_pos or 0) + 1
        if not operator:
            return Term(name.lower(), "=", (True,), at)
        operator = _SAME_AS.get(operator, operator)
        return Term(name.lower(), cast(Operator, operator), tuple(map(_value, _VALUES.findall(values))), at)


def _value(text: str) -> Value:
    if text[0] == "'":
        return text[1:-1].replace("''", "'")
    return text.lower() == "true" if text.isalpha() else float(text)


# A whole term is one token. With one for each word, reading a filter would take longer than applying it.
_VALUE = r"(?:'[^']*(?:''[^']*)*'|(?:[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]+)?|true|false)(?![\w.]))"
_COMPARISON = rf"\s*(?:<=|>=|<>|!=|[=<>])\s*{_VALUE}"
_AMONG = rf"\s+(?:not\s+)?in\s*\(\s*{_VALUE}(?:\s*,\s*{_VALUE})*\s*\)"
_IS_NULL = r"\s+is\s+(?:not\s+)?null\b"
_GRAMMAR = rf"""
?any_of: all_of (_OR all_of)*
?all_of: (TERM | nested) (_AND (TERM | nested))*
nested: _NOT (TERM | nested) -> negation
    | "(" any_of ")" -> all_of

TERM: /(?!(?:and|or|not|in|is)\b)[a-z_]\w*\b(?:{_COMPARISON}|{_AMONG}|{_IS_NULL})?\s*/
_AND: /and\b\s*/
_OR: /or\b\s*/
_NOT: /not\b\s*/
%ignore /\s+/
"""
_FLAGS = re.IGNORECASE | re.ASCII
_PARSER = Lark(_GRAMMAR, start="any_of", parser="lalr", lexer="basic", g_regex_flags=_FLAGS, transformer=_Reader())
_TERM_PARTS = re.compile(r"(\w+)\s*(?:([<>=!]+)|([a-z\s]*))(.*)", _FLAGS | re.DOTALL)
_VALUES = re.compile(_VALUE, _FLAGS)
_SAME_AS = {"<>": "!=", "IN": "=", "NOT IN": "!="}

_EXPECTED = {"TERM": "a term", "_AND": "AND", "_OR": "OR", "RPAR": "a closing bracket"}
_BROKEN_LIST = r"(not\s+)?in\b"
_RULES = {  # by how the unreadable text starts
    r"[<>=!]+\s*null\b": "Ask for a missing value with IS NULL",
    r"[<>=!]": "A comparison is a name, one of = != < <= > >=, and a number, true, false or 'text' in single quotes",
    _BROKEN_LIST: "IN takes values in brackets, such as ('DE', 'FR')",
    r"is\b": "IS takes NULL or NOT NULL",
}
