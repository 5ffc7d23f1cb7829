"""Bob's opt-out list. A misread line must never expose a person, so every plausible reading counts."""

import logging
import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from scfe_core.config.sections.data_and_columns import DataSource
from scfe_core.config.sections.study_and_policy import Policy
from scfe_core.tables.id_lists import is_header, read_id_lines

_QUOTES = "\"'`\u2018\u2019\u201c\u201d\u201e\u00ab\u00bb"
_BOUNDARY = re.compile(rf"[,;| <>()\[\]{_QUOTES}]|[:.](?= |$)")
_WITHOUT_QUOTES = str.maketrans("", "", _QUOTES)
_WHOLE_NUMBER = re.compile(r"(\d+)(\.0+)?")
_MOST_FIELDS = 16
_LINES_NAMED = 20

log = logging.getLogger(__name__)


class OptOuts(NamedTuple):
    people: set[str]
    unmatched: list[int]
    """The numbers of the lines that name nobody."""
    ambiguous: list[int]
    """And of those that name several people."""

    @property
    def warnings(self) -> list[str]:
        """Without the lines' text, which is an ID."""
        return [
            f"the opt-out list {fault} on {_lines(numbers)}"
            for fault, numbers in (
                ("matches no one in the table", self.unmatched),
                ("matches, and so withholds, several people", self.ambiguous),
            )
            if numbers
        ]


def opted_out(
    policy: Policy, data: DataSource, held: Collection[str], asked: Iterable[str] | None = None
) -> OptOuts:
    """Read for every request, so that an opt-out needs no restart.

    `held` must be quick to search. With `asked`, the work does not grow with it, and the result is
    complete only for those people.
    """
    named: dict[int, set[str]] = {}
    lines_like: dict[str, list[int]] = {}
    header = None
    for number, line in read_id_lines(policy.opt_out, data) if policy.opt_out else ():
        readings = _readings(line)
        if len(data.id_columns) > 1:  # the parts may stand in fields of their own
            readings |= {
                data.key_of(own.translate(_WITHOUT_QUOTES).split(mark)) for own in readings for mark in ",;| "
            }
        readings |= set(map(data.canonical_id, readings))
        named[number] = {reading for reading in readings if reading in held}
        if len(named) == 1 and is_header(line, data):
            header = number
        if not named[number]:
            for reading in readings:
                lines_like.setdefault(_loosely(reading), []).append(number)
    if lines_like:
        for person in held if asked is None else asked:
            for number in lines_like.get(_loosely(person), ()):
                named[number].add(person)
    return OptOuts(
        set[str]().union(*named.values()),
        [number for number, people in named.items() if not people and number != header],
        [number for number, people in named.items() if len(people) > 1],
    )


def withheld_from(
    policy: Policy, data: DataSource, held: Iterable[str], matched: Sequence[str] | None
) -> set[str]:
    """Logs the doubtful lines. A matched ID may have been removed from the table since it opted out."""
    opt_outs = opted_out(policy, data, {*held, *(matched or ())})
    for warning in opt_outs.warnings:
        log.warning("%s", warning)
    return opt_outs.people


def _readings(line: str) -> set[str]:
    """Every run of neighbouring fields, since an ID may itself hold a separator or a quote."""
    readings: set[str] = set()
    for text in {line, line.replace('""', '"'), line.translate(_WITHOUT_QUOTES)}:
        cuts = [-1, *(found.start() for found in _BOUNDARY.finditer(text)), len(text)]
        for at, cut in enumerate(cuts):
            readings.update(text[cut + 1 : end] for end in cuts[at + 1 : at + 1 + _MOST_FIELDS])
    return readings - {""} | {line}


def _loosely(person: str) -> str:
    """What is left of an ID after it is retyped, or saved from a spreadsheet as a number."""
    number = _WHOLE_NUMBER.fullmatch(person)
    return number[1].lstrip("0") if number else person.casefold()


def _lines(numbers: Sequence[int]) -> str:
    more = f" and {len(numbers) - _LINES_NAMED:,} more" if len(numbers) > _LINES_NAMED else ""
    return f"line{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:_LINES_NAMED]))}{more}"
