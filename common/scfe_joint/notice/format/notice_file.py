"""Writes and reads a notice: both parties' facts and shares of the payload, in the sealed envelope.

A field that is added to a record needs a default, since people keep their files.
"""

import datetime
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, Self

from pydantic import Field

from scfe_core.config.sections.data_and_columns import ColumnRule, rule_for, words_for
from scfe_core.config.sections.study_and_policy import Candidates
from scfe_core.errors import InputError
from scfe_core.tables.column_encoding import ColumnShape
from scfe_core.type_aliases import Ints, Record
from scfe_joint.model.outcome_encoding import Outcome
from scfe_joint.notice.format import encrypted_envelope
from scfe_joint.notice.format.access_code import Code
from scfe_joint.notice.format.encrypted_envelope import Cover, Subject
from scfe_joint.notice.format.payload import Payload
from scfe_joint.notice.format.personal_facts import PartyFacts, facts_room, fewest_decimals, is_flag
from scfe_joint.notice.format.scorecard_payload import DeviceSearch, ScorecardPayload
from scfe_joint.report.formatting import readable
from scfe_joint.result_types import Traffic

AnyPayload = Payload | ScorecardPayload
SUFFIX = ".notice"
_SPARE_BYTES = 4096
"""Beside her facts and texts, for the ID, the layout and the other small fields of Alice's part."""


class Question(Record):
    """What Alice asked, and how the model's outputs are read."""

    target: str
    label: str
    unit: str
    classes: tuple[str, ...]
    centre: float
    scale: float
    goal: str
    goal_class: str | None
    goal_low: float | None
    goal_high: float | None
    candidates: Candidates
    are_percentages: tuple[bool, bool] = (False, False)
    """Whether each bound is a change in percent of the person's prediction, which Alice may not know."""
    decimals: int = 0
    words: dict[str, str] = Field(default_factory=dict)
    is_flag: bool = False
    """These three are for the outcome what a `Fact` has for a column."""

    @classmethod
    def of(
        cls,
        outcome: Outcome,
        rules: Mapping[str, ColumnRule],
        goal: str,
        code: int | None,
        bounds: tuple[float | None, float | None],
        candidates: Candidates,
        are_percentages: tuple[bool, bool] = (False, False),
    ) -> Self:
        """`goal` is the goal as typed, and `code` its class. The outcome itself must stay behind: its knots
        and bounds are other people's values."""
        rule = rule_for(rules, outcome.column.name)
        return cls(
            target=outcome.column.name,
            label=rule.label or readable(outcome.column.name),
            unit=rule.unit or "",
            classes=outcome.classes,
            centre=outcome.centre,
            scale=outcome.scale,
            goal=goal,
            goal_class=None if code is None else outcome.classes[code],
            goal_low=bounds[0],
            goal_high=bounds[1],
            candidates=candidates,
            are_percentages=are_percentages,
            decimals=fewest_decimals(outcome.column, rule.unit or ""),
            words={own: words for own in outcome.classes if (words := words_for(rule.values, own))},
            is_flag=bool(outcome.classes) and is_flag(outcome.column),
        )


class Verdict(Record):
    """Alice's decision: her words for its two sides, the goal that it requires, and how it fell."""

    met: str
    unmet: str
    is_met: Literal[0, 1] | None = None
    """A digit, so that both have one length. With None, the question's goal is the decision's too."""
    goal_class: str | None = None
    goal_low: float | None = None
    goal_high: float | None = None


class AlicesPart(Cover):
    """What Alice tells the person beside her shares."""

    date: datetime.date
    question: Question
    holding: PartyFacts
    verdicts: Verdict | None
    legal: str
    seconds: float
    traffic: Traffic
    live: bool = False
    rows_as_of: datetime.datetime | None = None
    wording: dict[str, str] = Field(default_factory=dict)
    search: DeviceSearch | None = None
    """For a scorecard."""


class Contents(NamedTuple):
    hers: AlicesPart
    his: PartyFacts | None
    payload: AnyPayload


def sealed_size(shares: AnyPayload, bobs_columns: Sequence[ColumnShape]) -> int:
    return encrypted_envelope.part_size(
        facts_room(bobs_columns), encrypted_envelope.layout_of(shares._asdict())
    )


def seal(
    code: Code, subject: Subject, facts: PartyFacts, columns: Sequence[ColumnShape], shares: AnyPayload
) -> bytes:
    """What Bob sends to Alice: always `sealed_size` bytes, which she cannot tell from random ones."""
    return encrypted_envelope.seal_part(code, subject, facts, facts_room(columns), shares._asdict())


def assemble(sealed: bytes, part: AlicesPart, shares: Mapping[str, Ints], language: str) -> bytes:
    """The person's file, from Bob's `sealed` part and Alice's own `part` and `shares`.

    For a letter from her own model, `sealed` is an `empty_part` and `shares` is the payload itself.
    """
    texts = part.model_dump_json(include={"question", "verdicts", "legal", "wording", "search"})
    room = len(texts.encode()) + part.holding.room + _SPARE_BYTES
    return encrypted_envelope.write_file(sealed, part, shares, kind="notice", language=language, room=room)


def unseal(file: bytes, code: Code, name: str) -> Contents:
    """`name` stands for the file in errors."""
    front, her_record, his_record, sums = encrypted_envelope.read_file(file, code, name)
    if front.kind != "notice":
        raise InputError(f"{name} is sealed, but is not a notice")
    try:
        hers = AlicesPart.model_validate_json(her_record)
        his = None if his_record is None else PartyFacts.model_validate_json(his_record)
        columns = len(hers.holding.facts) + (len(his.facts) if his else 0)
        outputs = len(hers.question.classes) or 1
        if hers.search:
            return Contents(hers, his, ScorecardPayload.from_sums(sums, outputs, columns, hers.search))
        return Contents(hers, his, Payload.from_sums(sums, outputs, columns))
    except (ValueError, TypeError, IndexError):
        raise encrypted_envelope.damaged(name) from None
