"""Records the results of one request, and hands them out in the order of its IDs."""

import logging
import threading
from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from scfe_alice.ledger_entries import LedgerEntries
from scfe_alice.query.fall_back.predictions import FallBack
from scfe_alice.query.request_arguments import Request
from scfe_alice.query.requested_people import NOT_HELD, NoAnswer, RequestRows
from scfe_alice.query.results.pending_answers import PendingAnswers
from scfe_core.errors import ConsentRequiredError, PeerError, PeerRefusedError
from scfe_core.state.ledger import Entry
from scfe_core.state.records_database import Records
from scfe_joint.data.erased_people import ErasedPeople
from scfe_joint.notice.result_types import IssuedNotice, NoticeAnswer
from scfe_joint.result_types import Result, Unanswered

_PLACES_NAMED = 20
_FALLS_BACK = ("unknown", "withheld", "no_consent", PeerError.code)

log = logging.getLogger(__name__)


class PersonResult(NamedTuple):
    """What became of one ID."""

    result: Result | NoAnswer | None
    """None if more is to come."""
    entry: Entry | None = None
    pending: str | None = None
    """The name of the pending answer that this ends."""


@dataclass
class Batch:
    request: Request
    rows: RequestRows
    records: Records
    erased: ErasedPeople
    entries: LedgerEntries
    fall_back: FallBack | None
    cut_off: str | None = None
    """The first answer of a pass that Bob may have charged, and that is not finished."""
    answers: list[Any] = field(default_factory=list)
    _results: dict[int, Result] = field(default_factory=dict)
    _handed_out: int = 0
    _thread: int = field(default_factory=threading.get_ident)

    @property
    def open_places(self) -> list[int]:
        return [place for place in range(len(self.rows.ids)) if place not in self._results]

    @property
    def withheld(self) -> NoAnswer:
        if self.request.consents is not None:
            cause = (
                "the consent token is wrong, used, expired or withdrawn, he has no usable row, "
                "or the person has had all the answers that he allows in a period"
            )
        elif self.rows.is_live:
            cause = "the person has opted out, or has no usable row in his table"
        else:
            cause = "the person has opted out, or `refresh` is due"
        return NoAnswer("withheld", cause)

    def settle_obstacles(self, but: Container[int] = ()) -> None:
        """Settles those about whom Bob cannot be asked. Without `unanswered`, they stop the request."""
        ids, found = self.rows.ids, self.rows.obstacles
        obstacles = {at: found[ids[at]] for at in self.open_places if ids[at] in found and at not in but}
        for place, own in obstacles.items():
            if not (self.request.unanswered or self._falls_back(ids[place], own)):
                raise own.error(place, len(ids))
        self.settle({place: PersonResult(own) for place, own in obstacles.items()})

    def settle(self, outcomes: Mapping[int, PersonResult]) -> None:
        """One transaction records them all, so a crash leaves each either recorded or still pending."""
        if not outcomes:
            return
        ids, results = self.rows.ids, dict[int, Result]()
        entries = {place: [own.entry] if own.entry else [] for place, own in outcomes.items()}
        alone = {at for at, own in outcomes.items() if self._falls_back(ids[at], own.result)}
        fallen_back = self.fall_back.answers({ids[at] for at in alone}) if self.fall_back else {}
        for place, (result, _, _) in outcomes.items():
            if place in alone:
                result = fallen_back[ids[place]]
                name = result.request if isinstance(result, NoticeAnswer) else None
                entries[place].append(replace(self.entries, peer="nobody").told(result, name))
            if result is not None:
                results[place] = _unanswered(ids[place], result) if isinstance(result, NoAnswer) else result
        with self.records.writing():
            erased = self.erased.among(ids[place] for place in outcomes)
            ours = PendingAnswers(self.records).remove(
                [own.pending for own in outcomes.values() if own.pending]
            )
            for place, own in outcomes.items():
                if ids[place] in erased:
                    if isinstance(notice := results.get(place), IssuedNotice):
                        for file in filter(None, (notice.file, notice.printed)):
                            file.unlink(missing_ok=True)
                    results[place] = _unanswered(ids[place], NOT_HELD)
                elif own.pending and own.pending not in ours and place in results:
                    results[place], entries[place] = _unanswered(ids[place], self.withheld), []
            self.entries.ledger.append([entry for own in entries.values() for entry in own])
            if self.request.replies:
                self.request.replies.keep({at: own for at, own in results.items() if ids[at] not in erased})
        self._results |= results
        self.hand_out()

    @contextmanager
    def running(self) -> Iterator[None]:
        """The answers are paid for, so they leave with whatever ends the batch, Ctrl-C included."""
        try:
            try:
                yield
            except PeerError as error:
                self._give_up(error)
            self._check_all_answered()
        except BaseException as error:
            later = (own for place, own in sorted(self._results.items()) if place >= self._handed_out)
            vars(error)["finished"] = finished = [*self.answers, *(o for o in later if _is_answer(o))]
            if finished:
                error.add_note(
                    f"This exception's `finished` holds the answers that were ready: {len(finished):,}."
                )
            raise

    def _falls_back(self, person: str, result: object) -> bool:
        may = isinstance(result, NoAnswer) and result.code in _FALLS_BACK
        return may and self.fall_back is not None and self.fall_back.covers(person)

    def hand_out(self) -> None:
        """Other threads may settle results too, but only the caller's own runs the caller's code."""
        while threading.get_ident() == self._thread and (result := self._results.get(self._handed_out)):
            self._handed_out += 1
            if not isinstance(result, Unanswered):
                self.answers.append(result)
                if self.request.each:
                    self.request.each(result)
            elif self.request.unanswered:
                self.request.unanswered(result)

    def _give_up(self, error: PeerError) -> None:
        """A refusal by Bob's policy or budget stays an error, even with a fall-back."""
        ids, is_refusal = self.rows.ids, isinstance(error, PeerRefusedError)
        if is_refusal:
            self.settle(
                {
                    at: PersonResult(None, self.entries.refused(ids[at], error.message))
                    for at in self.open_places
                }
            )
        if self.fall_back and (not is_refusal or isinstance(error, ConsentRequiredError)):
            log.warning("%s", error)
            covered = [place for place in self.open_places if self.fall_back.covers(ids[place])]
            self.settle(dict.fromkeys(covered, PersonResult(NoAnswer(PeerError.code, str(error)))))
        for place in self.open_places:  # not kept, so that a retry asks again
            self._results[place] = Unanswered(
                id=ids[place], error=str(error), code=error.code, request=self.cut_off
            )
        self.hand_out()
        if not self.request.unanswered and not all(map(_is_answer, self._results.values())):
            raise error

    def _check_all_answered(self) -> None:
        gaps = {at + 1: own for at, own in sorted(self._results.items()) if isinstance(own, Unanswered)}
        if self.request.unanswered or not gaps:
            return
        named = ", ".join(map(str, list(gaps)[:_PLACES_NAMED]))
        more = f" and {len(gaps) - _PLACES_NAMED:,} more" if len(gaps) > _PLACES_NAMED else ""
        which = "this ID" if len(self.rows.ids) == 1 else f"ID number {named}{more} of the request"
        causes = {own.error.partition(": ")[2] for own in gaps.values()}
        raise PeerRefusedError("bob", f"Bob does not answer for {which}", "; or ".join(sorted(causes)))


def _is_answer(result: Result) -> bool:
    return not isinstance(result, Unanswered)


def _unanswered(person: str, obstacle: NoAnswer) -> Unanswered:
    is_bobs = obstacle.code in ("withheld", "spent")
    error = f"Bob does not answer for this ID: {obstacle.cause}" if is_bobs else f"this ID {obstacle.cause}"
    return Unanswered(id=person, error=error, code=obstacle.code)
