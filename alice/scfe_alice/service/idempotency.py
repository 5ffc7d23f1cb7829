"""Answers a request once: it is tried again after Bob restarts, and a key that was seen gets its reply."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sql

from scfe_alice.client import Alice
from scfe_alice.query.request_arguments import Action, Request
from scfe_alice.service.schemas import ExplainBody, NoticeBody, PredictBody, RequestBody
from scfe_core.errors import InputError, PeerError, PeerRefusedError
from scfe_core.http.errors import HttpError
from scfe_core.randomness import random_bytes
from scfe_core.state.records_database import Records
from scfe_core.state.sql_tables import replies, timestamp
from scfe_joint.result_types import Result

_KEY_DAYS = 1
_ATTEMPTS = 2
"""The second dials for as long as `timeout` allows, which is time for Bob to restart."""
_RETRIED = (PeerError.code, PeerRefusedError.code)
ACTIONS: dict[type[RequestBody], Action] = {
    PredictBody: "predict",
    ExplainBody: "explain",
    NoticeBody: "notice",
}
Line = dict[str, Any]


@dataclass
class _StoredReplies:
    """The results of one request, a row for each person, so that an erasure takes only theirs."""

    records: Records
    name: str
    question: str
    """Both are keyed digests."""
    expires: str | None
    """None for a request without an idempotency key, of which nothing is kept."""
    places: list[int] = field(default_factory=list)
    """In the caller's request, of the IDs that the present attempt asks about."""

    @property
    def key(self) -> str:
        return f"{self.name} {self.question}"

    def kept(self, ids: Sequence[str]) -> dict[int, Line]:
        """A reply whose question is unknown is matched by its IDs."""
        if not self.expires:
            return {}
        query = sql.select(replies.c.place, replies.c.question, replies.c.person, replies.c.line).where(
            replies.c.key == self.name
        )
        with self.records.reading() as database:
            rows = database.execute(query).all()
        if not all(
            row.question == self.question
            if row.question
            else row.place < len(ids) and row.person == self.records.pseudonym(ids[row.place])
            for row in rows
        ):
            raise HttpError(422, "key_reused", "this idempotency key came with another request before")
        return {row.place: row.line for row in rows}

    def keep(self, results: Mapping[int, Result]) -> None:
        if not (self.expires and results):
            return
        lines = {self.places[at]: own.model_dump(mode="json") for at, own in results.items()}
        common = {"key": self.name, "question": self.question, "expires": self.expires}
        rows = [
            common | {"place": place, "person": self.records.pseudonym(line["id"]), "line": line}
            for place, line in lines.items()
        ]
        with self.records.writing() as database:
            database.execute(replies.insert(), rows)


def answer_once(
    alice: Alice, body: RequestBody, key: str | None, is_wanted: Callable[[], bool] = lambda: True
) -> list[Line]:
    """A line for each ID. The caller holds the lock of the idempotency `key`."""
    records, retention = Records.of(alice.config), alice.config.retention_days
    state = records.state
    if body.model not in (None, *(own.name for own in state.path.glob("models/*"))):
        raise InputError("there is no such model", "/v1/models lists them")
    asked = json.dumps(body.model_dump(mode="json", exclude_defaults=True), sort_keys=True)
    store = _StoredReplies(
        records,
        name=state.key("reply", key).hex() if key else random_bytes(16, "request").hex(),
        question=state.key("question", type(body).__name__, asked).hex(),
        expires=timestamp(-min(_KEY_DAYS, retention or _KEY_DAYS)) if key else None,
    )
    lines = store.kept(body.ids)
    for _ in range(_ATTEMPTS):
        store.places = [
            at for at in range(len(body.ids)) if at not in lines or lines[at].get("code") in _RETRIED
        ]
        if store.places:
            lines |= zip(store.places, _ask(alice, body, store, is_wanted), strict=True)
        if not any(own.get("code") == PeerError.code and own["request"] for own in lines.values()):
            break  # it is finished, or a peer could not even be reached
    return [lines[place] for place in range(len(body.ids))]


def _ask(alice: Alice, body: RequestBody, store: _StoredReplies, is_wanted: Callable[[], bool]) -> list[Line]:
    results: list[Result] = []
    ids, spelt = [body.ids[at] for at in store.places], alice.config.data.canonical_id
    arguments: dict[str, Any] = dict(body) | {
        "ids": ids,
        "each": results.append,
        "unanswered": results.append,
    }
    if body.values and len(ids) < len(body.ids):
        rest = set(map(spelt, ids))
        arguments["values"] = {own: cells for own, cells in body.values.items() if spelt(own) in rest}
        arguments["live"] = True
    alice.answer(Request(ACTIONS[type(body)], **arguments, is_wanted=is_wanted, replies=store))
    return [own.model_dump(mode="json") for own in results]
