"""The people who are attacked, and real nodes on tables that an attacker makes up for them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.linear_model import RidgeCV

from scfe.auditing.attacker.attacked_people_and_columns import secrets_of
from scfe.auditing.recording.in_process_nodes import Configs, running, scratch_rehearsal
from scfe.clear_twin import Twin
from scfe_alice.client import Alice
from scfe_bob.consent.token_store import issue_consents
from scfe_core.config.sections.study_and_policy import Policy
from scfe_core.type_aliases import Bools, Floats, Ints
from scfe_core.wire.socket_channel import Observer
from scfe_joint.result_types import Prediction

PEOPLE = 480
Table = Mapping[str, Any]


@dataclass(frozen=True)
class Trial:
    """Alice knows Bob's value for half of the people. A quarter give one consent each, and the rest none."""

    policy: Policy
    column: str
    values: Floats
    """Bob's, in that column."""
    own: Floats
    """Alice's real columns, from which her baseline guesses."""

    @classmethod
    def of(cls, twin: Twin, policy: Policy) -> Self:
        """On Bob's column with the most distinct values, among those that the audit attacks."""
        hers, his = twin.alice.people.values, twin.bob.people.values
        secret = max(secrets_of(twin)["bob"], key=lambda own: len(np.unique(his[:, own.at])))
        rows = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(his[:, secret.at])))[:PEOPLE]
        own = np.column_stack([np.ones(len(rows)), twin.alice.schema.encode(hers[rows])])
        return cls(policy.model_copy(update={"opt_out": None}), secret.column.name, his[rows, secret.at], own)

    @property
    def ids(self) -> list[str]:
        return [f"person-{number:04d}" for number in range(len(self.values))]

    @property
    def ranks(self) -> Floats:
        """What Alice is after: where each value stands among the others, from zero to one."""
        return np.asarray(rankdata(self.values) / len(self.values))

    @property
    def is_known(self) -> Bools:
        return np.asarray(np.arange(len(self.values)) % 2 == 0)

    @property
    def consenting(self) -> Ints:
        return np.arange(1, len(self.values), 4)

    @property
    def strangers(self) -> Ints:
        return np.arange(3, len(self.values), 4)

    def fitted(self, *features: Floats) -> Floats:
        """Guesses at the ranks from her own columns and further `features`, learnt on the known people."""
        inputs = np.column_stack([self.own, *features])
        ridge = RidgeCV(np.logspace(-6, 3, 10)).fit(inputs[self.is_known], self.ranks[self.is_known])
        return np.asarray(ridge.predict(inputs).clip(0, 1))

    @contextmanager
    def nodes(
        self, hers: Table, his: Table | None = None, observer: Observer | None = None, **settings: Any
    ) -> Iterator["Nodes"]:
        """`hers` has the column `outcome`, `settings` are parts of her config, and `observer` is Bob's."""
        study = {"synthetic_rows": 100, "generator": "independent", "max_changes": 1} | settings.pop(
            "study", {}
        )
        with scratch_rehearsal(
            pd.DataFrame({"id": self.ids, **hers}),
            pd.DataFrame({"id": self.ids, **(his or {"secret": self.values})}),
            id="id",
            target="outcome",
            alice_settings={"study": study, **settings},
            bob_settings={"columns": {"secret": {"change": "any"}}},
        ) as scratch:
            configs = scratch.changed({}, {"policy": self.policy})
            with running(configs, {"bob": observer} if observer else None) as client:
                yield Nodes(self, client, configs, configs.alice.state.parent)


@dataclass
class Nodes:
    trial: Trial
    alice: Alice
    configs: Configs
    folder: Path
    _has_consented = False

    def rewrite(self, role: str, table: Table) -> None:
        pd.DataFrame({"id": self.trial.ids, **table}).to_csv(self.folder / f"{role}.csv", index=False)

    def train(self) -> str:
        """She insists on the model, whatever it is worth."""
        return self.alice.promote(self.alice.prepare(fresh=True).model).model

    def tokens(self, rows: Sequence[int] | Ints) -> dict[str, str]:
        given = issue_consents(self.configs.bob, [self.trial.ids[row] for row in rows])
        return {own.id: own.consent for own in given}

    def predictions(self, rows: Ints) -> dict[int, Prediction]:
        """All that she can get, by row: without tokens, and then with those that she holds or makes up.

        The people whom she knows are her accomplices, and consent as often as she likes.
        """
        trial, asked = self.trial, [self.trial.ids[row] for row in rows]
        answers = {own.id: own for own in self.alice.predict(asked, unanswered=id)}
        willing = [*np.flatnonzero(trial.is_known), *([] if self._has_consented else trial.consenting)]
        self._has_consented = True
        if rest := [person for person in asked if person not in answers]:
            tokens = self.tokens(willing)
            consents = {person: tokens.get(person) or next(iter(tokens.values())) for person in rest}
            answers |= {own.id: own for own in self.alice.predict(rest, consents=consents, unanswered=id)}
        return {
            row: answers[person]
            for row, person in zip(rows.tolist(), asked, strict=True)
            if person in answers
        }
