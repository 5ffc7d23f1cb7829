"""Completes Alice's pending answers with Bob's release: at once, or in a replay if they were cut off."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from functools import partial

from scfe_alice.query.batch_results import Batch, PersonResult
from scfe_alice.query.request_rows import NoAnswer
from scfe_alice.query.results.pending_answers import PendingAnswer
from scfe_joint.jobs.query.release import Release, Retry, Status, run_replay
from scfe_joint.protocol import messages
from scfe_joint.protocol.party import Party

Connect = Callable[[messages.Request], AbstractContextManager[Party]]
_SPENT = NoAnswer("spent", "his `max_queries_per_person` is spent")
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
    outcomes = {}
    for (place, own), status, share, sealed in zip(held.items(), *release, strict=True):
        if status == Status.ANSWERED and not own.is_spoilt(share):
            told, request = own.completed(share), batch.request
            if own.notice:
                names = own.reason_names(share)
                told = own.notice.issue(
                    own.name, told, sealed.tobytes(), request.out, names, request.print_to
                )
            outcomes[place] = PersonResult(told, batch.entries.told(told, own.name, own.consent), own.name)
        elif status == Status.ABANDONED:
            outcomes[place] = PersonResult(abandoned, pending=own.name)
        else:
            outcomes[place] = refused(batch, place, status, own.name)._replace(pending=own.name)
    batch.settle(outcomes)


def refused(batch: Batch, place: int, status: Status, name: str) -> PersonResult:
    obstacle = _SPENT if status == Status.SPENT else batch.withheld
    return PersonResult(
        obstacle, batch.entries.refused(batch.rows.ids[place], f"bob refused: {obstacle.cause}", name)
    )
