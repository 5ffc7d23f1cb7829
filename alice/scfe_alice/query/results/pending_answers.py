"""Alice's shares of answers that Bob may have charged, kept in her records until she has his too."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import sqlalchemy as sql

from scfe_alice.goal.decision_rule import DecisionRule
from scfe_alice.query.results.notice_writing import NoticeDraft
from scfe_alice.query.results.result_builders import verdict
from scfe_core.config.sections.decision_and_letter import Decision
from scfe_core.limits import REPLAY_DAYS
from scfe_core.state.records_database import Records
from scfe_core.state.sql_tables import answers, timestamp
from scfe_core.type_aliases import Ints, Record
from scfe_joint.model.outcome_encoding import Outcome
from scfe_joint.notice.shares.reason_codes import REASONS
from scfe_joint.result_types import Prediction


class PendingAnswer(Record):
    """It needs neither her config nor the model, so it can be finished after either has changed."""

    name: str
    """The `request` in both ledgers."""
    prediction: Prediction
    """Without what is still to be opened."""
    outcome: Outcome
    decision: Decision | None
    consent: str | None
    """How the ledgers name it."""
    share: tuple[int, ...]
    opens_prediction: bool
    checks_same_person: bool
    """If so, the shares begin with a word that `SamePerson` leaves zero in a real answer."""
    notice: NoticeDraft | None = None

    def is_spoilt(self, bobs_share: Ints) -> bool:
        return self.checks_same_person and bool((self.share + bobs_share)[0])

    def opened(self, bobs_share: Ints) -> Ints:
        """The model's outputs, if Bob releases them, and then the decision."""
        opened = (np.array(self.share, np.int64) + bobs_share)[int(self.checks_same_person) :]
        return opened[:-REASONS] if self.notice and self.notice.bob else opened

    def reason_names(self, bobs_share: Ints) -> Ints | None:
        return (self.share + bobs_share)[-REASONS:] if self.notice and self.notice.bob else None

    def completed(self, bobs_share: Ints) -> Prediction:
        opened, rule = self.opened(bobs_share), DecisionRule.of(self.decision, self.outcome)
        is_met = bool(opened[-1] == 1)
        if self.opens_prediction:
            return self.prediction.model_copy(
                update=verdict(self.outcome, opened[:-1], rule, is_cleared=is_met)
            )
        if rule is None:
            return self.prediction
        return self.prediction.model_copy(update={"goal_met": is_met, "decision": rule.word(is_met=is_met)})


class PendingAnswers:
    """A retry finds them by a `key`, which stands for a consent or for a request, and by the person."""

    def __init__(self, records: Records) -> None:
        self._records = records

    def add(self, keyed: Sequence[tuple[str, PendingAnswer]]) -> None:
        expires = timestamp(-REPLAY_DAYS)
        rows = [
            {
                "name": own.name,
                "key": key,
                "person": self._records.pseudonym(own.prediction.id),
                "content": own.model_dump_json().encode(),
                "expires": expires,
            }
            for key, own in keyed
        ]
        if rows:
            with self._records.writing() as database:
                database.execute(answers.insert(), rows)

    def find(self, keys: Mapping[int, str], ids: Sequence[str]) -> dict[int, PendingAnswer]:
        """By their places in a request."""
        if not keys:
            return {}
        query = sql.select(answers.c.key, answers.c.content).where(answers.c.key.in_(set(keys.values())))
        stored: dict[tuple[str, str], list[PendingAnswer]] = {}
        with self._records.reading() as database:
            rows = database.execute(query).all()
        for key, content in rows:
            own = PendingAnswer.model_validate_json(content)
            stored.setdefault((key, own.prediction.id), []).append(own)
        return {place: left.pop() for place, key in keys.items() if (left := stored.get((key, ids[place])))}

    def remove(self, names: Collection[str]) -> set[str]:
        """Returns those that were still there. Any other was finished by a retry, or erased."""
        if not names:
            return set()
        with self._records.writing() as database:
            query = answers.delete().where(answers.c.name.in_(names)).returning(answers.c.name)
            return set(database.scalars(query))
