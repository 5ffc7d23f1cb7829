"""Bob's steps in a query, in the order that `jobs.query.message_order` calls them."""

import logging
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from itertools import compress

import numpy as np

from scfe_bob.consent.notice_access_codes import Codes
from scfe_bob.consent.token_store import Consents
from scfe_bob.policy.enforcement import Asked, PolicyGate
from scfe_bob.query.answers_for_retries import StoredReleases
from scfe_bob.query.row_lookup import RowLookup, stand_in
from scfe_core.config.node_configs import BobConfig
from scfe_core.errors import RefusalError
from scfe_core.randomness import random_bytes
from scfe_core.state.records_database import Records
from scfe_core.type_aliases import Ints
from scfe_core.wire.peer_link import Link
from scfe_core.wire.timing_padding import fixed_time
from scfe_joint.data.erased_people import ErasedPeople
from scfe_joint.governance.consent_tokens import digest_of, reference_of
from scfe_joint.jobs.query.release_and_replay import Bytes, Release, Status
from scfe_joint.jobs.query.role_interfaces import BobSide
from scfe_joint.jobs.query.secure_computation import Shares, pass_size
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.notice.format.encrypted_envelope import Subject
from scfe_joint.notice.format.notice_file import seal
from scfe_joint.notice.format.personal_facts import failed_rules
from scfe_joint.notice.model_fact_sheet import fact_sheet
from scfe_joint.protocol.messages import Attribute, Explain, Granted, Notice, Query, Searching, answer_id
from scfe_joint.search.candidates.candidates_for_a_person import SearchInput
from scfe_joint.search.constraints.column_rules import Rules

_LINKED_SECONDS, _LINKED_SECONDS_EACH = 0.04, 0.0003

log = logging.getLogger(__name__)


class QueryJob(BobSide):
    def __init__(
        self, config: BobConfig, alice: Link, gate: PolicyGate, lookup: RowLookup, model: Model, query: Query
    ) -> None:
        self._config, self._alice, self._gate, self._lookup = config, alice, gate, lookup
        self._stored_model, self._query = model, query
        self._records = records = Records.of(config)
        self._consents, self._releases = Consents(records), StoredReleases(records, gate)
        self._asked = 0
        self._names: list[str] = []
        self._delivered: list[str] = []
        """Answers that Alice has, and whose releases can go."""

    def grant(self) -> Granted:
        gate, model, query = self._gate, self._stored_model, self._query
        if isinstance(query, Explain | Attribute):
            gate.check_open_answers()
        if gate.policy.require_consent and query.lookup != "consent":
            gate.record_refusal("Bob's policy requires each person's consent")
            return Granted(request=gate.request, needs_consent=True)
        self._check_allowed()
        model.load_for_queries()
        self._rules = Rules.of(self._config, model.people)
        if query.lookup:
            self._lookup.check_table(model)
        if query.link_keys != model.link_keys or bool(model.link_keys) != bool(self._config.link):
            raise RefusalError("`link` has changed since the tables were last aligned", "run `refresh`")
        if model.link_keys and query.lookup == "private":
            raise self._alice.fault("asked for a look-up by ID, though the parties share none")
        if not query.lookup or (model.link_keys and query.is_live_without_consent):
            check_alignment(model, query.alignment)
        names_reasons = isinstance(query, Notice) and gate.policy.releases("reasons")
        return Granted(
            request=gate.request,
            holder=self._config.letter if names_reasons else None,
            reason_labels=fact_sheet(self._config, model).labels if names_reasons else (),
            opens_prediction=gate.policy.releases("prediction"),
            rows_as_of=self._lookup.present.as_of if query.is_live_without_consent else None,
        )

    def _check_allowed(self) -> None:
        gate, model, query = self._gate, self._stored_model, self._query
        gate.check_study(model.setup.preparation)
        gate.check_training(model.setup)
        if isinstance(query, Notice):
            if objection := query.objection(model.setup.preparation):
                raise RefusalError(*objection)
            self._config.letter.require_name_and_contact("Bob", RefusalError)
        if isinstance(query, Searching):
            log.info("request %s proposes the search %s", gate.request, query.search.model_dump_json())
            gate.check_search(query.k, query.search.candidates)
        if isinstance(query, Attribute):
            gate.check_allowed("allow_attributions", "attributions")
        if query.lookup == "consent" and not query.can_be_replayed:
            raise RefusalError("a consent token buys one `notice` or `predict`, and nothing else")
        if query.is_live_without_consent:
            gate.check_allowed("allow_live", "live answers")
            if query.has_own_values:
                gate.check_allowed("allow_own_values", "Alice to pass her own values")
        gate.check_queries_left(query.count)

    def update_directory(self, peer: Link) -> None:
        self._directory, self._listed = self._lookup.send_directory(peer, self._stored_model)

    def begin_pass(self, count: int) -> None:
        if count > min(pass_size(self._query, self._stored_model.setup), self._query.count - self._asked):
            raise self._alice.fault("asked about more people than announced")
        self._delivered += self._names * self._query.can_be_replayed
        self._names = [answer_id(self._gate.request, self._asked + at) for at in range(count)]
        self._asked += count
        self._digests: list[str] = []
        self._lookups: list[str] = []
        self._statuses: list[Status] | None = None
        if not count:
            self._releases.delete(self._delivered)

    def find_by_consent(self, proofs: Bytes) -> None:
        self._digests = [digest_of(proof.tobytes()) for proof in proofs]
        holders = self._consents.holders(self._digests)
        self._people = [holders.get(digest) for digest in self._digests]

    def key_hashes(self) -> Ints:
        with self._in_fixed_time():
            people = [*self._people, *stand_in(self._stored_model)]
            return self._lookup.present.keys.hashes(people, self._query.link_keys or ())[: len(self._people)]

    def _in_fixed_time(self) -> AbstractContextManager[None]:
        """So that Alice cannot tell another person's token from a wrong one."""
        seconds = _LINKED_SECONDS + _LINKED_SECONDS_EACH * len(self._people)
        return fixed_time(seconds) if self._query.checks_same_person else nullcontext()

    def look_up(self, peer: Link) -> None:
        self._directory.answer(peer, len(self._names), self._charge_lookups)

    def _charge_lookups(self, fingerprints: list[str]) -> None:
        """A retry does not pay again for a look-up that got no answer."""
        with self._records.writing():
            self._lookups, unpaid = fingerprints, self._releases.note_lookups(fingerprints)
            self._gate.charge_lookups(list(compress(self._names, (own in unpaid for own in fingerprints))))

    def find_by_id(self, ids: list[str]) -> None:
        if self._query.lookup == "private":
            if not self._listed.issuperset(ids):
                raise self._alice.fault("named an ID that the look-up did not find")
        elif len(ids) != len(self._names):
            raise self._alice.fault("sent fewer IDs than announced")
        self._people, self._names = [*map(self._stored_model.own_id, ids)], self._names[: len(ids)]

    def rows(self) -> tuple[Model, list[int]]:
        """Row 0 is the synthetic one that stands in for whomever he will not answer about."""
        self._model = self._lookup.with_rows(
            self._stored_model, self._people, is_live=bool(self._query.lookup)
        )
        self._rows = [self._model.people.row_of.get(person or "", 0) for person in self._people]
        if self._model.setup.preparation.protection == "plain":  # its activations cross in the clear
            self._statuses = self._charged()
        return self._model, self._rows

    def search_input(self, model: Model, row: int) -> SearchInput:
        return SearchInput("bob", model, self._rules, row)

    def charge(self, shares: Shares) -> Release:
        with self._in_fixed_time(), self._records.writing():
            statuses = np.array(self._statuses or self._charged(), np.uint8)
            is_answered = statuses == Status.ANSWERED
            sealed = np.zeros((len(statuses), shares.sealed_bytes), np.uint8)
            if shares.payloads:
                self._seal(np.flatnonzero(is_answered).tolist(), shares, sealed)
            release = Release(statuses, shares.opened * is_answered[:, None], sealed)
            if self._query.checks_same_person:
                _disguise_withheld(release)
            if self._query.can_be_replayed:
                people = [
                    own if is_own else None for own, is_own in zip(self._people, is_answered, strict=True)
                ]
                self._releases.add(self._names, people, release)
                self._releases.delete(self._delivered)
        self._delivered = []
        return release

    def _charged(self) -> list[Status]:
        """A token, an erasure or a retry may have come between, so each is looked at again here."""
        with self._records.writing():
            if self._lookups and not self._releases.use_lookups(self._lookups):
                raise self._alice.fault("used one look-up in two jobs")
            abandoned = self._releases.existing(self._names)
            erased = ErasedPeople(self._config).among(person for person in self._people if person)
            unused, asked = set(self._consents.holders(self._digests)), {}
            for at, (name, person, row) in enumerate(zip(self._names, self._people, self._rows, strict=True)):
                digest = self._digests[at] if self._digests else None
                if name not in abandoned:
                    may_answer = row > 0 and person not in erased and (digest is None or digest in unused)
                    detail = reference_of(digest) if digest else self._settings
                    asked[at] = Asked(name, person, may_answer, detail)
                    unused.discard(digest)
            charged = self._gate.charge_answers(list(asked.values()), self._query.lookup)
            statuses = dict(zip(asked, charged, strict=True))
            # Also without an answer, or she could try one token on several models, to see which has one.
            self._consents.spend([own for at, own in enumerate(self._digests) if at in asked])
        return [statuses.get(at, Status.ABANDONED) for at in range(len(self._names))]

    def _seal(self, places: list[int], shares: Shares, sealed: Bytes) -> None:
        """His shares and facts leave under the person's code."""
        config, model = self._config, self._model
        people = {at: model.people.ids[self._rows[at]] for at in places}
        codes = Codes(config).current(list(people.values()))
        sheet = fact_sheet(self._config, model)
        for at, person in people.items():
            subject = Subject(model=model.id, request=self._names[at], id=person)
            facts = sheet.about(self._rows[at], failed_rules(config.knock_outs, model.people, self._rows[at]))
            content = seal(codes[person], subject, facts, model.setup.bob, shares.payloads[at])
            sealed[at] = np.frombuffer(content, np.uint8)

    @cached_property
    def _settings(self) -> str | None:
        """For the ledger: what bounded an answer that no consent covers."""
        settings = [f"reveal: {self._config.reveal}"] * isinstance(self._query, Explain)
        settings += ["values: alice's own"] * self._query.has_own_values
        settings += ["release: decision"] * (not self._gate.policy.releases("prediction"))
        return ", ".join(settings) or None


def _disguise_withheld(release: Release) -> None:
    """As answers that `SamePerson` has spoilt. A sealed part looks random to Alice in any case."""
    is_withheld = release.statuses == Status.WITHHELD
    release.statuses[is_withheld] = Status.ANSWERED
    for part in (release.opened, release.sealed):
        noise = np.frombuffer(random_bytes(part.nbytes, "withheld answer"), part.dtype)
        part[is_withheld] = noise.reshape(part.shape)[is_withheld]


def check_alignment(model: Model, hers: str | None) -> None:
    if hers != model.alignment:
        raise RefusalError(
            "Alice's rows and Bob's come from different runs of `refresh`",
            "one was cut off, or a backup was restored: run `refresh`",
        )
