"""The attributes that `shown_attributes` names: as controls of a form, and as the filter that those stand for."""

import math
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from reelrank.domain.attributes import Attribute, Kind
from reelrank.serving.catalogue.filter import Operator, Term, Value
from reelrank.serving.catalogue.movie_fields import MovieFields

PREFIX = "attributes."

_MOST_CHOICES = 250  # with more, the value is typed
_ANSWERS = {"yes": True, "no": False}


class Control(NamedTuple):
    parameter: str
    label: str
    kind: Kind
    choices: list[str]  # none if the value is typed
    text: str  # what the visitor gave, if it was understood
    term: Term | None


def read_controls(
    names: Sequence[str], fields: MovieFields, given: Mapping[str, str]
) -> tuple[list[Control], list[str]]:
    """The controls, and a sentence for each parameter that was left out."""
    controls = [control for name in names for control in _controls(name, fields, given)]
    faults = [
        f"{one.label} must be {'a number' if one.kind == 'number' else 'yes or no'}, so it was left out."
        for one in controls
        if given.get(one.parameter, "").strip() and not one.term
    ]
    offered = {one.parameter for one in controls}
    others = [name for name, text in given.items() if name.startswith(PREFIX) and text and name not in offered]
    return controls, faults + [f"There is no filter “{name[:100]}”, so it was left out." for name in others]


def shown_values(names: Sequence[str], attributes: Mapping[str, Attribute]) -> dict[str, str]:
    """Those that a movie has, in words, by their labels."""
    return {_label(name): text for name in names if (text := _in_words(attributes.get(name, "")))}


def _controls(name: str, fields: MovieFields, given: Mapping[str, str]) -> list[Control]:
    """For the kind of value that most movies have under that name."""
    if not (columns := fields.columns.get(name)):
        return []
    kind = max(sorted(columns), key=lambda kind: len(columns[kind].places))

    def control(suffix: str, label: str, operator: Operator, choices: list[str]) -> Control:
        text = given.get(parameter := f"{PREFIX}{name}{suffix}", "").strip()
        term = None if (value := _value(text, kind)) is None else Term(name, operator, (value,))
        return Control(parameter, label, kind, choices, text if term else "", term)

    if kind == "number":
        return [control(".from", f"{_label(name)} from", ">=", []), control(".to", f"{_label(name)} up to", "<=", [])]
    if kind == "boolean":
        return [control("", _label(name), "=", list(_ANSWERS))]
    choices = {one for own in ("text", "list") for one in islice(fields.choices(name, own), _MOST_CHOICES + 1)}
    return [control("", _label(name), "=", sorted(choices) if len(choices) <= _MOST_CHOICES else [])]


def _value(text: str, kind: Kind) -> Value | None:
    if kind != "number":
        return _ANSWERS.get(text) if kind == "boolean" else text or None
    try:
        return number if math.isfinite(number := float(text)) else None
    except ValueError:
        return None


def _label(name: str) -> str:
    return name.replace("_", " ").capitalize()


def _in_words(value: Attribute) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return ", ".join(value) if isinstance(value, list) else str(value)
