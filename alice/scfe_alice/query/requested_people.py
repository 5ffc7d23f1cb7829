"""The people of one request: Alice's rows for them, their consents, and why she cannot ask about some."""

import datetime
import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from scfe_alice.query.request_arguments import Ids, Request
from scfe_core.config.node_configs import AliceConfig
from scfe_core.errors import InputError
from scfe_core.limits import MAX_IDS_PER_REQUEST
from scfe_core.text_normalisation import fold, normalise
from scfe_core.type_aliases import Ints
from scfe_joint.data.erased_people import ErasedPeople
from scfe_joint.data.live_table import LiveTable
from scfe_joint.governance.consent_tokens import is_a_code, proof_of
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.model.storage.table_change_detection import now

_SPELLING = "IDs are text, so letter case and leading zeros count"
_CHANGED = "Alice's table has changed since this row was stored: run `refresh`, or ask with --live."

log = logging.getLogger(__name__)


class NoAnswer(NamedTuple):
    """Why one person gets none. `Unanswered` lists the codes."""

    code: str
    cause: str
    hint: str | None = None

    def error(self, place: int, count: int) -> InputError:
        which = "this ID" if count == 1 else f"ID number {place + 1:,} of the {count:,} given"
        return InputError(f"{which} {self.cause}", self.hint)


NOT_SHARED = NoAnswer(
    "unknown",
    "is unknown: it is not among the people whom both parties hold",
    f"{_SPELLING}; for new people, run `refresh`, or ask with --live; whoever was erased stays unknown",
)
NOT_HELD = NoAnswer(
    "unknown", "is unknown: it is not in Alice's table", f"{_SPELLING}, and whoever was erased stays unknown"
)
_NOT_LINKED = NoAnswer(
    "unknown",
    "is unknown: it is not among the people who were linked to Bob's",
    "for a new person, give their consent token, or run `refresh`; whoever was erased stays unknown",
)
_NO_CONSENT = NoAnswer("no_consent", "has no consent token", "the person gets one from Bob")
_CODE_GIVEN = NoAnswer(
    "code_given",
    "came with the person's code in place of their consent token; the code opens their notices, so they must "
    "ask Bob to replace it",
    "it was neither stored nor sent; a token begins with `consent-`, and Bob runs `code --replace`",
)


@dataclass(frozen=True)
class RequestRows:
    ids: list[str]
    """As they were asked for, with repeats."""
    model: Model
    """It holds these people's rows."""
    is_live: bool
    as_of: datetime.datetime
    obstacles: dict[str, NoAnswer]
    """By ID, for those about whom Bob is not asked."""
    outdated: set[str] = field(default_factory=set)
    proofs: dict[str, bytes] = field(default_factory=dict)
    key_hashes: dict[str, Ints] = field(default_factory=dict)
    """Of those who have a proof, where the parties share no ID."""

    def has_row(self, person: str) -> bool:
        return self.obstacles.get(person) in (None, _NO_CONSENT, _NOT_LINKED if self.is_live else None)

    def warnings(self, person: str) -> tuple[str, ...]:
        return (_CHANGED,) * (person in self.outdated)


def request_rows(config: AliceConfig, present: LiveTable, model: Model, request: Request) -> RequestRows:
    if bool(config.link) != bool(model.link_keys):
        raise InputError(
            "`link` was added or removed since this model's people were aligned", "run `refresh`"
        )
    rows = (_live_rows if request.is_live else _stored_rows)(config, present, model, request)
    if request.consents is None:
        unlinked = {person: _NOT_LINKED for person in rows.ids if model.shared_name(person) is None}
        others = {
            person: own for person, own in rows.obstacles.items() if own != NOT_SHARED or not config.link
        }
        return replace(rows, obstacles=unlinked | others)
    tokens = {config.data.canonical_id(person): str(own or "") for person, own in request.consents.items()}
    tokens = {person: tokens.get(person, "").strip() for person in rows.ids}
    codes = {person: _CODE_GIVEN for person, token in tokens.items() if is_a_code(token)}
    lacking = {person: _NO_CONSENT for person, token in tokens.items() if not token}
    tokens = {person: own for person, own in tokens.items() if own and person not in codes}
    proofs = {person: proof_of(own, "" if config.link else person) for person, own in tokens.items()}
    rows = replace(rows, obstacles=lacking | rows.obstacles | codes, proofs=proofs)
    if not (model.link_keys and (asked := [person for person in proofs if person not in rows.obstacles])):
        return rows
    hashes = present.keys.hashes(asked, model.link_keys, _given(config, request))
    return replace(rows, key_hashes=dict(zip(asked, hashes, strict=True)))


def _given(config: AliceConfig, request: Request) -> dict[str, Mapping[str, object]]:
    return {config.data.canonical_id(person): own for person, own in (request.values or {}).items()}


def _stored_rows(config: AliceConfig, present: LiveTable, model: Model, request: Request) -> RequestRows:
    stored = model.people.row_of  # a model keeps the spelling that it was stored with
    people = [own if own in stored else config.data.canonical_id(own) for own in _listed(request.ids)]
    wanted = set(people) - ErasedPeople(config).among(people)
    known = {person for person in wanted if person in stored}
    outdated = present.outdated(model, known)
    if outdated:
        log.warning("%s", _CHANGED)
    obstacles = {person: NOT_SHARED for person in people if person not in known}
    with suppress(InputError):  # the table only tells why `refresh` left someone out
        obstacles |= _unreadable(present.read(model, list(wanted - known)).unreadable)
    return RequestRows(people, model, False, model.stamp.read, obstacles, outdated)


def _live_rows(config: AliceConfig, present: LiveTable, model: Model, request: Request) -> RequestRows:
    people = list(map(config.data.canonical_id, _listed(request.ids)))
    for_linking = set(map(fold, config.link.columns if config.link else ()))
    given = {
        person: {name: value for name, value in own.items() if fold(name) not in for_linking}
        for person, own in _given(config, request).items()
    }
    if not given.keys() <= set(people):
        raise InputError("values are given for an ID that is not asked about")
    erased = ErasedPeople(config).among(people)
    wanted = [person for person in dict.fromkeys(people) if person not in erased]
    needs_table = any(len(given.get(person, ())) < len(model.people.fields) for person in wanted)
    if needs_table and (objection := present.objection(model)):
        raise InputError(objection, "correct it, or run `prepare`; `refresh --accept-shift` accepts a shift")
    table, unreadable = present.read(model, wanted, given)
    obstacles = {person: NOT_HELD for person in people if person not in table.row_of}
    as_of = present.as_of if needs_table else now()
    return RequestRows(people, model.with_people(table), True, as_of, obstacles | _unreadable(unreadable))


def _unreadable(causes: dict[str, str]) -> dict[str, NoAnswer]:
    return {
        person: NoAnswer("unreadable", f"has a row that the model cannot use: {cause}")
        for person, cause in causes.items()
    }


def _listed(ids: Ids) -> list[str]:
    people = [normalise(str(person)) for person in ([ids] if isinstance(ids, str | int) else ids)]
    if not 0 < len(people) <= MAX_IDS_PER_REQUEST:
        raise InputError(f"give between 1 and {MAX_IDS_PER_REQUEST:,} IDs, not {len(people):,}")
    return people
