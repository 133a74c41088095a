"""Asks one step about the ids that are due, and keeps its answers."""

import heapq
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from reelrank.data_prep.enrichment.answers import catalogue_fields
from reelrank.data_prep.enrichment.cache import Due, Lookup, LookupCache, Outcome
from reelrank.data_prep.enrichment.step import InvalidAnswer, Step, Subject
from reelrank.domain.errors import ReelrankError
from reelrank.domain.times import now_ms

CONCURRENT_LOOKUPS = 4
MAX_FAILURES_IN_A_ROW = 5
MAX_FIELDS_BYTES = 1 << 16

_MAX_NESTING = 20


def choose(cache: LookupCache, name: str, subject: Subject, chunks: Iterable[Sequence[str]], limit: int) -> list[Due]:
    """New ids first, so that a few on which the source always fails cannot hold up the rest."""
    chosen: list[Due] = []
    for ids in chunks:
        chosen = heapq.nsmallest(limit, {*chosen, *cache.due(name, subject, ids)})
        if len(chosen) == limit and not chosen[-1].asked_ms:
            break
    return chosen


def ask(cache: LookupCache, name: str, step: Step, chosen: Sequence[Due]) -> tuple[Counter[str], str | None]:
    """Returns the count of each outcome, and a warning if any lookup failed."""
    outcomes: Counter[str] = Counter()
    failures_in_a_row, warning = 0, None
    with ThreadPoolExecutor(CONCURRENT_LOOKUPS) as pool:
        for start in range(0, len(chosen), CONCURRENT_LOOKUPS):
            results = list(pool.map(partial(_look_up, name, step), chosen[start : start + CONCURRENT_LOOKUPS]))
            cache.save(results)
            for result in results:
                outcomes[result.outcome.value] += 1
                failures_in_a_row = failures_in_a_row + 1 if result.outcome is Outcome.FAILED else 0
                if failures_in_a_row:
                    warning = f"{result.fields['error']}. The next run asks again"
            if failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
                return outcomes, f"stopped after {failures_in_a_row} failures in a row: {warning}"
    return outcomes, warning


def cause(error: BaseException) -> str:
    text = str(error) if isinstance(error, ReelrankError | InvalidAnswer) else repr(error)
    return text[:300].rstrip(".")


def _look_up(name: str, step: Step, due: Due) -> Lookup:
    try:
        answer = step.look_up(due.subject_id)
        outcome, fields = (Outcome.MISSING, {}) if answer is None else (Outcome.FOUND, _kept(step.subject, answer))
    except InvalidAnswer as error:
        outcome, fields = Outcome.INVALID, {"error": cause(error)}
    except (Exception, SystemExit) as error:  # a third party's code can raise anything
        outcome, fields = Outcome.FAILED, {"error": cause(error)}
    attempts = due.attempts + (outcome is not Outcome.FAILED)
    return Lookup(name, step.subject, due.subject_id, outcome, fields, attempts, now_ms())


def _kept(subject: Subject, answer: Any) -> dict[str, Any]:
    try:
        fields = catalogue_fields(dict(answer)) if subject == "movie" else dict(answer)
        text = json.dumps(fields, ensure_ascii=False).encode(errors="replace")
    except (TypeError, ValueError, RecursionError):
        raise InvalidAnswer("the answer is not a JSON object") from None
    if len(text) > MAX_FIELDS_BYTES or _is_deeper(fields, _MAX_NESTING):
        raise InvalidAnswer(f"the fields are over {MAX_FIELDS_BYTES:,} bytes or {_MAX_NESTING} levels")
    return dict(json.loads(text, parse_constant=lambda _: None))


def _is_deeper(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list | tuple):
        return False
    inner = value.values() if isinstance(value, dict) else value
    return not levels or any(_is_deeper(part, levels - 1) for part in inner)
