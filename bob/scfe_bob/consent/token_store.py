"""The consents that people have given at Bob and not yet used: issuing, finding, spending and withdrawing."""

import datetime
import logging
from collections.abc import Sequence

import sqlalchemy as sql

from scfe_bob.consent.notice_access_codes import Codes, known_people
from scfe_bob.policy.opt_outs import opted_out
from scfe_core.config.node_configs import BobConfig
from scfe_core.errors import InputError
from scfe_core.limits import MAX_ROWS
from scfe_core.state.database.transactions import in_batches
from scfe_core.state.ledger import Entry, Ledger
from scfe_core.state.records_database import Records
from scfe_core.state.sql_tables import consents, timestamp
from scfe_joint.governance.consent_tokens import digest_of, new_token, proof_of, reference_of
from scfe_joint.notice.format.access_code import viewer_link
from scfe_joint.result_types import Result

log = logging.getLogger(__name__)


class Consent(Result):
    """What Bob gives one person. They hand the token to Alice, and keep the code to themselves."""

    id: str
    consent: str
    """The token. It buys one `notice` or `predict`."""
    expires: datetime.datetime
    code: str
    link: str | None = None
    """Opens the viewer with the code filled in, if Bob's config has `consent.viewer_url`."""


class Consents:
    def __init__(self, records: Records) -> None:
        self._records = records

    def holders(self, digests: Sequence[str]) -> dict[str, str]:
        """The person's ID, for each of these that is valid now."""
        if not digests:
            return {}
        query = sql.select(consents.c.digest, consents.c.id).where(consents.c.expires > timestamp())
        with self._records.reading() as database:
            return {
                row.digest: row.id for row in database.execute(query.where(consents.c.digest.in_(digests)))
            }

    def spend(self, digests: Sequence[str]) -> None:
        """The ledger's entry of the answer is what remains of a consent."""
        if digests:
            with self._records.writing() as database:
                database.execute(consents.delete().where(consents.c.digest.in_(digests)))


def issue_consents(config: BobConfig, ids: Sequence[str]) -> list[Consent]:
    """A new token for each person. It changes nothing unless Bob holds them all."""
    if not 0 < len(ids) <= MAX_ROWS:
        raise InputError(f"give between 1 and {MAX_ROWS:,} IDs")
    records, people, expires = Records.of(config), known_people(config, ids), timestamp(-config.consent.days)
    with records.writing() as database:
        if records.erased_among(people):
            raise InputError("one of these people has just been erased")
        tokens = {person: new_token() for person in people}
        digests = {
            person: digest_of(proof_of(token, "" if config.link else person))
            for person, token in tokens.items()
        }
        rows = [
            {"digest": digest, "id": person, "person": records.pseudonym(person), "expires": expires}
            for person, digest in digests.items()
        ]
        database.execute(consents.insert(), rows)
        details = {person: f"{reference_of(own)}, until {expires[:16]}" for person, own in digests.items()}
        Ledger(records).append(
            [Entry(peer="the person", action="consent", id=p, detail=own) for p, own in details.items()]
        )
        codes = Codes(config).current(people)
    if count := len(opted_out(config.policy, config.data, tokens, people).people):
        log.warning(
            "tokens get no answer while their person is on the opt-out list, as %d of these are", count
        )
    viewer = config.consent.viewer_url
    return [
        Consent(
            id=person,
            consent=token,
            expires=datetime.datetime.fromisoformat(expires).replace(microsecond=0),
            code=codes[person],
            link=viewer and viewer_link(viewer, codes[person]),
        )
        for person, token in tokens.items()
    ]


def withdraw_consents(config: BobConfig, ids: Sequence[str]) -> int:
    """Ends these people's unused tokens, and returns how many there were."""
    records, people, withdrawn = Records.of(config), known_people(config, ids), list[Entry]()
    with records.writing() as database:
        for some in in_batches(map(records.pseudonym, people)):
            query = consents.delete().where(consents.c.person.in_(some), consents.c.expires > timestamp())
            withdrawn += [
                Entry(peer="the person", action="withdraw", id=person, detail=reference_of(digest))
                for person, digest in database.execute(query.returning(consents.c.id, consents.c.digest))
            ]
        Ledger(records).append(withdrawn)
    return len(withdrawn)
