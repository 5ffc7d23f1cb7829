"""Completes Alice's pending answers with Bob's release: at once, or in a replay if they were cut off."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from scfe_alice.connection import Connect
from scfe_alice.query.batch.record_results import Batch, PersonResult
from scfe_alice.query.requested_people import NoAnswer
from scfe_alice.query.results.pending_answers import PendingAnswer
from scfe_core.type_aliases import Ints
from scfe_joint.jobs.query.release_and_replay import Bytes, Release, Retry, Status, run_replay
from scfe_joint.protocol import messages

_SPENT = NoAnswer("spent", "his `max_queries_per_person` is spent")
_WRITERS = 8
"""Each notice's file waits for the disk twice, and several can wait at once."""
_REPLAYED = "This is the answer to an earlier attempt that was cut off, from the values and the goal of then."


def replay(batch: Batch, cut_off: Mapping[int, PendingAnswer], dial: Connect) -> None:
    """Finishes the answers that Bob has charged. The others stay open, and are asked for anew."""
    groups: dict[tuple[int, int, bool], dict[int, PendingAnswer]] = {}
    for place, own in cut_off.items():
        told = own.prediction.model_copy(update={"warnings": (*own.prediction.warnings, _REPLAYED)})
        sizes = len(own.share), own.notice.sealed_bytes if own.notice else 0, own.opens_prediction
        groups.setdefault(sizes, {})[place] = own.model_copy(update={"prediction": told})
    for (words, sealed_bytes, opens_prediction), held in groups.items():
        request = messages.Replay(
            count=len(held), words=words, sealed_bytes=sealed_bytes, opens_prediction=opens_prediction
        )
        retry = Retry([own.name for own in held.values()], partial(complete, batch, held, abandoned=None))
        with dial(request) as party:
            run_replay(party.peer, request, retry)


def complete(
    batch: Batch, held: Mapping[int, PendingAnswer], release: Release, abandoned: NoAnswer | None
) -> None:
    def outcome(place: int, status: Status, share: Ints, sealed: Bytes) -> PersonResult:
        own, request = held[place], batch.request
        if status == Status.ABANDONED:
            return PersonResult(abandoned, pending=own.name)
        if status != Status.ANSWERED or own.is_spoilt(share):
            return refused(batch, place, status, own.name)._replace(pending=own.name)
        told = own.completed(share)
        if own.notice:
            names = own.reason_names(share)
            told = own.notice.issue(own.name, told, sealed.tobytes(), request.out, names, request.print_to)
        return PersonResult(told, batch.entries.told(told, own.name, own.consent), own.name)

    with ThreadPoolExecutor(_WRITERS) as writers:
        for_each = writers.map if batch.request.out else map
        outcomes = dict(zip(held, for_each(outcome, held, *release), strict=True))
    batch.settle(outcomes)


def refused(batch: Batch, place: int, status: Status, name: str) -> PersonResult:
    obstacle = _SPENT if status == Status.SPENT else batch.withheld
    return PersonResult(
        obstacle, batch.entries.refused(batch.rows.ids[place], f"bob refused: {obstacle.cause}", name)
    )
