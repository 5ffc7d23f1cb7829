"""Finds Bob's rows for the people of a query, and leaves out those whom he must not answer about."""

import logging
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scfe_bob.policy.opt_outs import opted_out
from scfe_core.config.node_configs import BobConfig
from scfe_core.errors import RefusalError
from scfe_core.state.folder import StateFolder
from scfe_core.tables.table import Table
from scfe_core.wire.peer_link import Link
from scfe_core.wire.timing_padding import fixed_time
from scfe_joint.data.erased_people import ErasedPeople
from scfe_joint.data.live_table import LiveTable
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.training.model_warnings import far_outside
from scfe_mpc.psi.lookup import Directory

_SECONDS, _SECONDS_PER_COLUMN, _SECONDS_PER_CELL = 0.005, 5e-4, 5e-6
"""Make up the deadline for finding rows, which is several times what reading them from a file takes."""

log = logging.getLogger(__name__)


class _Listed(NamedTuple):
    """Who in the table is erased. It is kept, since finding them takes a hash of every ID."""

    held: frozenset[str] = frozenset()
    erased: frozenset[str] = frozenset()
    revision: int = 0


class RowLookup:
    """Lasts as long as the node."""

    def __init__(self, config: BobConfig) -> None:
        self._config, self._erased = config, ErasedPeople(config)
        self.present = LiveTable(config)
        self._directory = Directory(self._secret_of_period())
        self._listed = _Listed()

    def check_table(self, model: Model) -> None:
        policy = self._config.policy
        opted_out(policy, self._config.data, (), ())  # an unreadable list must refuse before any charge
        if objection := self.present.objection(model, accept_shift=policy.accept_shift):
            log.warning("%s", objection)  # which column, and how, is more than Alice needs
            raise RefusalError("Bob's table no longer fits this model, and his log says how", "run `prepare`")

    def with_rows(self, model: Model, ids: Sequence[str | None], *, is_live: bool) -> Model:
        """The model with a synthetic row first, and then the rows of those whom he may answer about.

        It takes a fixed time, from which Alice can tell neither a row's blank cells nor why one is missing.
        So `ids` has an entry for everyone whom she has asked about, and None for a token that is not valid.
        """
        per_column = _SECONDS_PER_COLUMN + _SECONDS_PER_CELL * len(ids)
        with fixed_time(_SECONDS + per_column * len(model.schema.columns)):
            return self._with_rows(model, [own for own in ids if own], is_live=is_live)

    def _with_rows(self, model: Model, ids: Sequence[str], *, is_live: bool) -> Model:
        people = list(set(ids) - self._erased.among(ids))
        table = self.present.read(model, [*people, *stand_in(model)]).table if is_live else model.people
        left_out = opted_out(self._config.policy, self._config.data, table.row_of, people).people
        left_out |= set() if is_live else self._outdated(model, people)
        table = table.take(
            [table.row_of[own] for own in people if own in table.row_of and own not in left_out]
        )
        for warning in {own for values in table.values for own in far_outside(model.schema, values)}:
            log.warning("%s", warning)
        return model.with_people(
            Table(("", *table.ids), table.fields, np.vstack([model.pool[0], table.values]))
        )

    def _outdated(self, model: Model, people: Sequence[str]) -> set[str]:
        outdated = self.present.outdated(model, people)
        if outdated:
            log.warning(
                "withheld, since their rows have changed and `refresh` is due: %d people", len(outdated)
            )
        return outdated

    def send_directory(self, alice: Link, model: Model) -> tuple[Directory, frozenset[str]]:
        """For private look-ups. Returns it, and the IDs that it lists."""
        if (secret := self._secret_of_period()) != self._directory.secret:
            self._directory = Directory(secret)
        directory, held, revision = self._directory, self.present.ids(model), self._erased.revision
        before = self._listed if self._listed.revision == revision else _Listed()
        newly = self._erased.among(held - before.held) if revision else ()
        self._listed = now = _Listed(held, before.erased.union(newly), revision)
        withheld = now.erased | opted_out(self._config.policy, self._config.data, held).people
        listed = held - withheld if withheld else held
        directory.send_update(alice, listed)
        return directory, listed

    def _secret_of_period(self) -> bytes:
        """All replicas derive the same one, so Alice's copy of the directory is valid for each of them."""
        period = int(time.time() / (self._config.policy.period_days * 86_400))
        return StateFolder(self._config.state, "bob").key("directory", period)


def stand_in(model: Model) -> Sequence[str]:
    """Someone whose row is always read too, so that a wrong token causes the same reads as a valid one."""
    return model.people.ids[:1]
