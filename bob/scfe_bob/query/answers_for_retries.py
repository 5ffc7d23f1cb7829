"""What Bob has sent of each answer, kept until Alice confirms it, so that he can send it again."""

from collections.abc import Sequence

import numpy as np
import sqlalchemy as sql

from scfe_bob.policy.enforcement import PolicyGate
from scfe_core.errors import RefusalError
from scfe_core.limits import REPLAY_DAYS
from scfe_core.state.records_database import Records
from scfe_core.state.sql_tables import answers, timestamp
from scfe_joint.jobs.query.release_and_replay import Release, ReleaseStore, Status
from scfe_joint.protocol.messages import Replay

_ABANDONED = bytes([Status.ABANDONED])
_WORD = np.dtype("<i8")


class StoredReleases(ReleaseStore):
    """A row's content is the status, and for an answer also his shares and his sealed part."""

    def __init__(self, records: Records, gate: PolicyGate) -> None:
        self._records, self._gate = records, gate

    def existing(self, names: Sequence[str]) -> dict[str, bytes]:
        query = sql.select(answers.c.name, answers.c.content).where(answers.c.name.in_(names))
        with self._records.reading() as database:
            return {row.name: row.content for row in database.execute(query)}

    def add(self, names: Sequence[str], people: Sequence[str | None], release: Release) -> None:
        rows = []
        for name, person, status, opened, sealed in zip(names, people, *release, strict=True):
            if status == Status.ANSWERED:
                rows.append(
                    (name, person, bytes([status]) + opened.astype(_WORD).tobytes() + sealed.tobytes())
                )
            elif status != Status.ABANDONED:
                rows.append((name, None, bytes([status])))
        self._insert(rows)

    def replayed(self, names: Sequence[str], request: Replay) -> Release:
        """The mark of an abandoned answer stops a job that is still on its way to charging it."""
        with self._records.writing():
            stored = self.existing(names)
            self._insert([(name, None, _ABANDONED) for name in set(names) - stored.keys()])
            size, answered = 1 + _WORD.itemsize * request.words + request.sealed_bytes, []
            contents = np.zeros((len(names), size), np.uint8)
            for name, row in zip(names, contents, strict=True):
                content = stored.get(name, _ABANDONED)
                if len(content) not in (1, size):
                    raise RefusalError("the answer to be sent again has another size")
                row[: len(content)] = np.frombuffer(content, np.uint8)
                answered += [name] * (len(content) > 1)
            self._gate.record_replays(answered)
        opened, sealed = np.hsplit(contents[:, 1:], [_WORD.itemsize * request.words])
        return Release(contents[:, 0], opened.copy().view(_WORD).astype(np.int64), sealed)

    def delete(self, names: Sequence[str]) -> None:
        if names:
            with self._records.writing() as database:
                database.execute(
                    answers.delete().where(answers.c.name.in_(names), answers.c.content != _ABANDONED)
                )

    def note_lookups(self, fingerprints: Sequence[str]) -> set[str]:
        """Private look-ups are paid for before their answers. Returns those that still have to be."""
        with self._records.writing():
            unpaid = set(fingerprints) - self.existing(fingerprints).keys()
            self._insert([(own, None, bytes([Status.WITHHELD])) for own in unpaid])
        return unpaid

    def use_lookups(self, fingerprints: Sequence[str]) -> bool:
        """Whether no other job has used any of them, for each pays for one answer."""
        with self._records.writing() as database:
            used = database.execute(answers.delete().where(answers.c.name.in_(fingerprints)))
            return used.rowcount == len(fingerprints)

    def _insert(self, rows: Sequence[tuple[str, str | None, bytes]]) -> None:
        expires, pseudonym = timestamp(-REPLAY_DAYS), self._records.pseudonym
        values = [
            {"name": name, "person": person and pseudonym(person), "content": content, "expires": expires}
            for name, person, content in rows
        ]
        if values:
            with self._records.writing() as database:
                database.execute(answers.insert(), values)
