"""A party's rows as they are now, for live answers."""

import datetime
import logging
import math
import threading
import time
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from scfe_core.config.node_configs import DataPartyConfig
from scfe_core.config.sections.data_and_columns import DataSource
from scfe_core.errors import InputError
from scfe_core.tables.table import Table, are_equal
from scfe_joint.data.drift.gross_shifts import describe_ignored, describe_shift, log_unreadable
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.model.storage.table_change_detection import at_time, file_version, now

if TYPE_CHECKING:
    from scfe_core.config.sections.link import LinkSettings
    from scfe_joint.data.inference_row_reader import ReadRows
    from scfe_joint.data.linkage.key_hashes_at_query import LiveKeys

_FEWEST_FOR_A_SHIFT = 30
_SAMPLED_PEOPLE, _SAMPLE_SECONDS = 500, 60
"""So many rows of a database are compared with the stored ones, this often."""

log = logging.getLogger(__name__)


class LiveRows(NamedTuple):
    table: Table
    """The asked people whose rows can be read, coded as the model's fields."""
    unreadable: dict[str, str]
    """The cause, by ID. It names the column, and never the cell."""


class _Snapshot:
    """One model's reader, and what it has read from one version of a file."""

    def __init__(self, model: Model, source: DataSource, key: object) -> None:
        from scfe_joint.data.inference_row_reader import RowReader  # Arrow is slow to import

        self.key, self.reader, self._model = key, RowReader(model, source), model
        self._sampled: tuple[float, str | None] = -math.inf, None

    @cached_property
    def rows(self) -> "ReadRows":
        return self.reader.read()

    @cached_property
    def ids(self) -> frozenset[str]:
        return frozenset(self.rows.table.ids)

    @cached_property
    def shift(self) -> str | None:
        return self._shift_among(self.rows.of(self._model.people.ids))

    @property
    def shift_in_a_sample(self) -> str | None:
        """For a database, where the row of one request cannot show a change of unit."""
        if time.monotonic() - self._sampled[0] > _SAMPLE_SECONDS:
            ids = self._model.people.ids
            sample = ids[:: len(ids) // _SAMPLED_PEOPLE + 1]
            self._sampled = time.monotonic(), self._shift_among(self.reader.read(sample).of(sample))
        return self._sampled[1]

    def _shift_among(self, rows: "ReadRows") -> str | None:
        """Beside the same people's stored rows, so that the choice of people cannot look like a shift."""
        stored, table = self._model.people, rows.table.without(self.reader.causes(rows))
        if len(table.ids) < _FEWEST_FOR_A_SHIFT:
            return None
        same_people = stored.take([stored.row_of[person] for person in table.ids])
        return describe_shift(self._model, table, same_people)


class LiveTable:
    """A file is read again only once it has changed. A database is asked each time, for the rows needed."""

    def __init__(self, config: DataPartyConfig) -> None:
        self._config = config
        self._source = config.data.whole.model_copy(update={"target": None})
        self._last: _Snapshot | None = None
        self._outdated: dict[tuple[str, int], set[str]] = {}
        self._lock = threading.Lock()

    @cached_property
    def keys(self) -> "LiveKeys":
        """Only for a config with `link`."""
        from scfe_joint.data.linkage.key_hashes_at_query import LiveKeys

        return LiveKeys(self._source, cast("LinkSettings", self._config.link))

    @property
    def as_of(self) -> datetime.datetime:
        version = file_version(self._source)
        return at_time(version[0]) if version else now()

    def objection(self, model: Model, *, accept_shift: bool = False) -> str | None:
        """What `refresh` would refuse."""
        ignored = describe_ignored(self._config.columns, model)
        if ignored or accept_shift:
            return ignored
        return self._file(model).shift if self._source.path else self._snapshot(model).shift_in_a_sample

    def ids(self, model: Model) -> frozenset[str]:
        """Erased people too, if the table still has them, and those whose rows cannot be read."""
        from scfe_core.tables.loading import read_people

        if self._source.path:
            return self._file(model).ids
        return frozenset(read_people(self._source, only_ids=True)[1])

    def read(
        self, model: Model, people: Sequence[str], given: Mapping[str, Mapping[str, object]] | None = None
    ) -> LiveRows:
        """The present rows of `people`. An ID that is in neither part of the result is not held.

        `given` are the owner's own values, by ID and column. Whoever comes with all values needs no table.
        Only a fault of the whole table or of the request is raised. That of a row is logged and returned.
        """
        values, reader = given or {}, self._snapshot(model).reader
        asked = dict.fromkeys(people)
        rest = [person for person in asked if person not in values or reader.needs_row(values[person])]
        if not rest:
            rows = reader.nobody()
        else:
            rows = self._file(model).rows.of(rest) if self._source.path else reader.read(rest).of(rest)
        if values := {person: own for person, own in values.items() if person in asked}:
            rows = reader.with_values(rows, values).of(asked)
        unreadable = reader.causes(rows)
        log_unreadable(unreadable.values())
        return LiveRows(rows.table.without(unreadable), unreadable)

    def outdated(self, model: Model, people: Collection[str]) -> set[str]:
        """Those of `people` whose stored row differs from their present one, is gone or is unreadable.

        A file that has changed and cannot be read vouches for nobody. While a database is down or a file is
        absent, the result is those who were last seen to be out of date.
        """
        stored, stamp = model.people, model.stamp
        asked = {person for person in people if person in stored.row_of}
        if not asked or (stamp.digest and file_version(self._source) and not stamp.is_outdated(self._source)):
            return set()
        known = self._outdated.setdefault((model.id, model.revision), set())
        try:
            present = self.read(model, list(asked)).table
        except InputError as error:
            log.warning("the stored rows cannot be compared with the table: %s", error)
            return asked if file_version(self._source) else asked & known
        is_same = are_equal(stored.values[[stored.row_of[own] for own in present.ids]], present.values)
        same = set(present.take(np.flatnonzero(is_same.all(axis=1))).ids)
        known.difference_update(same)
        known.update(asked - same)
        return asked - same

    def _snapshot(self, model: Model) -> _Snapshot:
        key = file_version(self._source), model.id, model.revision
        if (last := self._last) is None or last.key != key:
            last = self._last = _Snapshot(model, self._source, key)
        return last

    def _file(self, model: Model) -> _Snapshot:
        """With the file read, by one thread."""
        with self._lock:
            snapshot = self._snapshot(model)
            _ = snapshot.rows
            return snapshot
