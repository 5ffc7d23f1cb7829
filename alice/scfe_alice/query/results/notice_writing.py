"""Alice's part of a notice. She holds half of every share, and so learns nothing of what the file says."""

import datetime
import tempfile
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, Field

from scfe_alice.goal.decision_rule import DecisionRule
from scfe_alice.goal.parsing import Goal
from scfe_core.config.node_configs import AliceConfig
from scfe_core.config.sections.decision_and_letter import Letter, Organisation
from scfe_core.errors import InputError
from scfe_core.state.atomic_files import write_atomically
from scfe_core.type_aliases import Ints, Record
from scfe_joint.jobs.query.secure_computation import Shares
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.notice.format.encrypted_envelope import Subject, as_arrays, as_bytes, layout_of
from scfe_joint.notice.format.notice_file import SUFFIX, AlicesPart, Question, Verdict, assemble
from scfe_joint.notice.format.personal_facts import failed_rules
from scfe_joint.notice.format.scorecard_payload import DeviceSearch
from scfe_joint.notice.model_fact_sheet import fact_sheet
from scfe_joint.notice.result_types import IssuedNotice, NamedReason, NoticeAnswer
from scfe_joint.notice.shares.reason_codes import REASONS
from scfe_joint.notice.viewer_page import printed_letter
from scfe_joint.protocol.messages import Granted
from scfe_joint.result_types import Prediction, Traffic
from scfe_mpc.engine_interface import BOTH

_NOT_PRINTED = "No letter was printed: when this answer was paid for, Bob did not release the reasons."


class SealedNotice(NoticeAnswer):
    """A notice that is handed over whole, and not written to a folder."""

    file: str = Field(description="A name for the file.")
    content: str = Field(description="The file's text, to be sent to the person as it is.")


def check_folder(folder: Path) -> None:
    """Before Bob's budget is spent."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"cannot write notices into {folder}: {error.strerror}") from None


class NoticeDraft(Record):
    """All that the file needs but Bob's sealed part and the decision."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    part: AlicesPart
    shares: bytes
    """Her payload, in the part's layout."""
    letter: Letter
    sealed_bytes: int
    nameable: tuple[NamedReason, ...]
    """Her columns, and Bob's if he releases the reasons."""
    bob: Organisation | None

    def issue(
        self,
        name: str,
        told: Prediction,
        sealed: bytes,
        folder: Path | None,
        names: Ints | None = None,
        print_to: Path | None = None,
        code: str | None = None,
    ) -> Prediction:
        """Without `told.goal_met`, the reader takes the decision from whether the notice's goal is met."""
        part, is_met = self.part, None if told.goal_met is None else int(told.goal_met)
        known = {
            "subject": Subject(model=told.model, request=name, id=told.id),
            "verdicts": part.verdicts and part.verdicts.model_copy(update={"is_met": is_met}),
            "live": told.live,
            "rows_as_of": told.rows_as_of,
        }
        shares = as_arrays(self.shares, part.layout)
        content = assemble(sealed, part.model_copy(update=known), shares, self.letter.language)
        file = f"{name}{SUFFIX}"  # an ID may hold any character
        answer = NoticeAnswer(**dict(told), request=name, reasons=self._reasons(told, names), code=code)
        if folder is None:
            return SealedNotice(**dict(answer), file=file, content=content.decode("ascii"))
        write_atomically(folder / file, content)
        more: dict[str, Any] = {"file": folder / file, "seconds": part.seconds, "traffic": part.traffic}
        if print_to and (names is None or told.decision is None):
            more["warnings"] = (*told.warnings, _NOT_PRINTED)
        elif print_to:
            more["printed"] = print_to / f"{name}.html"
            write_atomically(more["printed"], printed_letter(answer, self.letter, self.bob))
        return IssuedNotice(**dict(answer) | more)

    def _reasons(self, told: Prediction, names: Ints | None) -> tuple[NamedReason, ...] | None:
        """From the opened result of `ReasonNames`. Her own knock-outs come first, as in the file."""
        if names is None or told.goal_met is not False:
            return None if names is None else ()
        failed = [
            self.nameable[own.column].model_copy(update={"reason": own.reason})
            for own in self.part.holding.knock_outs
        ]
        named = [self.nameable[at - 1] for at in names if 0 < at <= len(self.nameable)]
        taken = {(own.held_by, own.label) for own in failed}
        return (*failed, *(own for own in named if (own.held_by, own.label) not in taken))[:REASONS]


class NoticeDrafter:
    """Works out once what all the notices of a request have in common."""

    def __init__(
        self,
        config: AliceConfig,
        model: Model,
        goal: Goal,
        search: DeviceSearch | None = None,
        granted: Granted | None = None,
    ) -> None:
        self._search = search
        self._letter, self._people, outcome = config.letter, model.people, model.outcome
        self._knock_outs = config.knock_outs
        self._facts = fact_sheet(config, model)
        self._bob, his = (granted.holder, granted.reason_labels) if granted else (None, ())
        self._nameable = tuple(
            NamedReason(column=column.name, label=label, held_by=side)
            for side, labels in zip(BOTH, (self._facts.labels, his), strict=True)
            for column, label in zip(model.setup.own_columns(side), labels, strict=False)
        )
        if self._bob:  # the letter must not say that neither party saw the reasons
            wording = config.letter.wording.model_copy(
                update={"unseen": config.letter.say("unseen_but_reasons")}
            )
            self._letter = config.letter.model_copy(update={"wording": wording})
        bounds = goal.low and goal.low.number, goal.high and goal.high.number
        in_percent = bool(goal.low and goal.low.is_percent), bool(goal.high and goal.high.is_percent)
        self._question = Question.of(
            outcome, config.columns, goal.text, goal.code, bounds, "sparse", in_percent
        )
        self._verdict = None
        if rule := DecisionRule.of(config.decision, outcome):
            target = rule.goal.target()
            self._verdict = Verdict(
                met=rule.decision.met,
                unmet=rule.decision.unmet,
                goal_class=None if target.code is None else outcome.classes[target.code],
                goal_low=target.low,
                goal_high=target.high,
            )

    def draft(
        self, person: str, shares: Shares, at: int, *, gives_advice: bool, seconds: float, traffic: Traffic
    ) -> NoticeDraft:
        """`at` is the person's place in `shares`. The request's own constraints count for `gives_advice`."""
        row = self._people.row_of[person]
        facts = self._facts.about(row, failed_rules(self._knock_outs, self._people, row))
        arrays = shares.payloads[at]._asdict()
        part = AlicesPart(
            subject=Subject(model="", request="", id=person),  # `issue` names the answer
            layout=layout_of(arrays),
            date=datetime.date.today(),
            question=self._question,
            holding=facts.model_copy(update={"gives_advice": gives_advice}),
            verdicts=self._verdict,
            legal=self._letter.legal or "",
            seconds=seconds,
            traffic=traffic,
            wording=self._letter.wording.of_letter,
            search=self._search,
        )
        return NoticeDraft(
            part=part,
            shares=as_bytes(arrays),
            letter=self._letter,
            sealed_bytes=shares.sealed_bytes,
            nameable=self._nameable,
            bob=self._bob,
        )
