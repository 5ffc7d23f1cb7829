"""Writes and reads a notice: both parties' facts and shares of the payload, in the sealed envelope."""

import datetime
from collections.abc import Sequence
from typing import NamedTuple

from scfe_core.config.sections.notice import Letter
from scfe_core.errors import InputError
from scfe_core.tables.schema import ColumnShape
from scfe_joint.notice.format.access_code import Code
from scfe_joint.notice.format.envelope import (
    Subject,
    damaged,
    layout_of,
    part_size,
    read_file,
    seal_part,
    write_file,
)
from scfe_joint.notice.format.facts import PartyFacts, facts_room
from scfe_joint.notice.format.payload import Payload
from scfe_joint.notice.format.records import AlicesPart, Question, Verdict
from scfe_joint.notice.format.scorecard_payload import DeviceSearch, ScorecardPayload
from scfe_joint.results import Traffic

AnyPayload = Payload | ScorecardPayload
SUFFIX = ".notice"
_SPARE_BYTES = 4096
"""Beside her facts and texts, for the ID, the layout and the other small fields of Alice's part."""


class Contents(NamedTuple):
    hers: AlicesPart
    his: PartyFacts | None
    payload: AnyPayload


def sealed_size(shares: AnyPayload, bobs_columns: Sequence[ColumnShape]) -> int:
    return part_size(facts_room(bobs_columns), layout_of(shares._asdict()))


def seal(
    code: Code, subject: Subject, holding: PartyFacts, columns: Sequence[ColumnShape], shares: AnyPayload
) -> bytes:
    """What Bob sends to Alice: always `sealed_size` bytes, which she cannot tell from random ones."""
    return seal_part(code, subject, holding, facts_room(columns), shares._asdict())


def assemble(
    sealed: bytes,
    subject: Subject,
    holding: PartyFacts,
    shares: AnyPayload,
    question: Question,
    *,
    letter: Letter,
    decision: Verdict | None,
    seconds: float,
    traffic: Traffic,
    live: bool = False,
    rows_as_of: datetime.datetime | None = None,
    search: DeviceSearch | None = None,
) -> bytes:
    """The person's file, from Bob's `sealed` part and Alice's own facts and shares.

    For a letter from her own model, `sealed` is an `empty_part` and `shares` is the payload itself.
    """
    part = AlicesPart(
        subject=subject,
        date=datetime.date.today(),
        question=question,
        holding=holding,
        verdicts=decision,
        legal=letter.legal or "",
        seconds=seconds,
        traffic=traffic,
        live=live,
        rows_as_of=rows_as_of,
        wording=letter.wording.of_letter,
        search=search,
    )
    texts = part.model_dump_json(include={"question", "verdicts", "legal", "wording", "search"})
    room = len(texts.encode()) + holding.room + _SPARE_BYTES
    return write_file(sealed, part, shares._asdict(), kind="notice", language=letter.language, room=room)


def unseal(file: bytes, code: Code, name: str) -> Contents:
    """`name` stands for the file in errors."""
    front, her_record, his_record, sums = read_file(file, code, name)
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
        raise damaged(name) from None
