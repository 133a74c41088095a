"""A filter as a value, and the reading of one from its text, which is a SQL condition. Nothing here runs as SQL."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, Literal, cast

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


def terms_of(wanted: Filter) -> Iterator[Term]:
    if isinstance(wanted, Term):
        yield wanted
    else:
        for part in wanted.parts:
            yield from terms_of(part)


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
        hint = {"'": "this quote is never closed", '"': "text goes in single quotes"}.get(error.char)
        raise BadFilter(hint or f"{error.char!r} has no meaning here", (error.pos_in_stream or 0) + 1) from None
    except UnexpectedToken as error:
        raise _unexpected(error, len(text)) from None
    if _depth(parsed, MAX_DEPTH) > MAX_DEPTH:
        raise BadFilter(f"may have up to {MAX_DEPTH} brackets and NOTs inside one another")
    if len(terms := list(terms_of(parsed))) > MAX_TERMS:
        raise BadFilter(f"there may be up to {MAX_TERMS} terms. IN with all its values is one", terms[MAX_TERMS].at)
    return parsed


def _depth(wanted: Filter, most: int) -> int:
    """It looks no deeper than it must to exceed `most`. Only NOT and a pair of brackets have a single part."""
    if isinstance(wanted, Term) or most < 0:
        return 0
    own = len(wanted.parts) == 1
    return own + max(_depth(part, most - own) for part in wanted.parts)


def _unexpected(error: UnexpectedToken, length: int) -> BadFilter:
    token, possible = error.token, error.interactive_parser.accepts()
    expected = " or ".join(dict.fromkeys(words for name, words in _EXPECTED.items() if name in possible))
    if token.type == "$END":
        return BadFilter(f"expected {expected}, but the filter ends", length + 1)
    hint = _HINTS.get(token.type, "") if "TEXT" in possible else ""
    return BadFilter(f"expected {expected}, and not {token.value[:50]!r}{hint}", (token.start_pos or 0) + 1)


def _term(name: Token, operator: str, *values: Value) -> Term:
    return Term(name.lower(), cast(Operator, operator), values, (name.start_pos or 0) + 1)


class _Reader(Transformer[Token, Filter]):
    """A method for each rule of the grammar, which is called with its parts as soon as they are read."""

    def any_of(self, parts: list[Filter]) -> Filter:
        return AnyOf(tuple(parts))

    def all_of(self, parts: list[Filter]) -> Filter:
        return AllOf(tuple(parts))

    def negation(self, parts: list[Filter]) -> Filter:
        return Not((parts[0],))

    def comparison(self, parts: list[Any]) -> Filter:
        return _term(parts[0], "!=" if parts[1] == "<>" else parts[1].value, parts[2])

    def among(self, parts: list[Any]) -> Filter:
        return _term(parts[0], "=", *parts[1:])

    def not_among(self, parts: list[Any]) -> Filter:
        return _term(parts[0], "!=", *parts[1:])

    def is_null(self, parts: list[Token]) -> Filter:
        return _term(parts[0], "IS NULL")

    def is_not_null(self, parts: list[Token]) -> Filter:
        return _term(parts[0], "IS NOT NULL")

    def flag(self, parts: list[Token]) -> Filter:
        return _term(parts[0], "=", True)

    def value(self, parts: list[Token]) -> Value:
        [token] = parts
        if token.type == "TEXT":
            return token[1:-1].replace("''", "'")
        return float(token) if token.type == "NUMBER" else token.type == "TRUE"


_GRAMMAR = r"""
?any_of: all_of ("OR"i all_of)*
?all_of: part ("AND"i part)*
?part: "NOT"i part -> negation
    | "(" any_of ")" -> all_of
    | NAME OPERATOR value -> comparison
    | NAME "IN"i "(" value ("," value)* ")" -> among
    | NAME "NOT"i "IN"i "(" value ("," value)* ")" -> not_among
    | NAME "IS"i "NULL"i -> is_null
    | NAME "IS"i "NOT"i "NULL"i -> is_not_null
    | NAME -> flag
!value: TEXT | NUMBER | "TRUE"i | "FALSE"i

NAME: /[^\W\d]\w*/i
OPERATOR: /<=|>=|<>|!=|[=<>]/
TEXT: /'[^']*(?:''[^']*)*'/
NUMBER: /[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?/
%ignore /\s+/
"""
_EXPECTED = {
    "NAME": "a name",
    "TEXT": "a value",
    "OPERATOR": "a comparison",
    **{word: word for word in ("IN", "IS", "NOT", "NULL", "AND", "OR")},
    "COMMA": "a comma",
    "LPAR": "an opening bracket",
    "RPAR": "a closing bracket",
}
_HINTS = {"NAME": ". Text goes in single quotes", "NULL": ". Ask for a missing value with IS NULL"}
_PARSER = Lark(_GRAMMAR, start="any_of", parser="lalr", lexer="basic", transformer=_Reader())
