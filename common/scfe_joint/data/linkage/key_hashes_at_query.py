"""The keys of a few people's present rows, to check that a consent token is the applicant's own."""

import threading
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from scfe_core.config.sections.data_and_columns import DataSource
from scfe_core.config.sections.link import Keys, LinkSettings
from scfe_core.randomness import random_bytes
from scfe_core.tables.loading import read_people
from scfe_core.tables.text_grid import Grid
from scfe_core.tables.values_to_text import cell_text
from scfe_core.text_normalisation import fold
from scfe_core.type_aliases import Ints
from scfe_joint.data.linkage.identifiers import Identifiers
from scfe_joint.data.linkage.match_keys import hashed, key_values
from scfe_joint.data.linkage.shares.same_person import HASH_BITS
from scfe_joint.model.storage.table_change_detection import file_version, read_when_written


class LiveKeys:
    """A file is read again only once it has changed. A database is asked each time."""

    def __init__(self, source: DataSource, settings: LinkSettings) -> None:
        self._source, self._settings = source, settings
        self._names = tuple(dict.fromkeys(map(fold, settings.columns)))
        self._file: tuple[object, Grid, dict[str, int]] | None = None
        self._lock = threading.Lock()

    def hashes(
        self,
        people: Sequence[str | None],
        keys: Keys,
        given: Mapping[str, Mapping[str, object]] | None = None,
    ) -> Ints:
        """A row for each person and a column for each key. A key that is lacking gets a random number.

        `given` are the owner's own values, by ID and column, which replace the table's.
        """
        ids = tuple(person or "" for person in people)
        cells = {own: {fold(k): cell_text(v) for k, v in (given or {}).get(own, {}).items()} for own in ids}
        lacking = [own for own in cells if own and not cells[own].keys() >= set(self._names)]
        for person, stored in self._stored_cells(lacking).items():
            cells[person] = stored | cells[person]
        columns = tuple(pa.chunked_array([[cells[own].get(name, "") for own in ids]]) for name in self._names)
        grid = Grid(self._source.name, self._names, columns, np.arange(len(ids)), self._source)
        own, size = Identifiers.of(grid, ids, self._settings), HASH_BITS // 8
        hashes = [
            [
                hashed(key, value)[:size] if value else random_bytes(size, "no key")
                for value in key_values(own, key)
            ]
            for key in keys
        ]
        return np.array([list(map(int.from_bytes, column)) for column in hashes], np.int64).T

    def _stored_cells(self, people: list[str]) -> dict[str, dict[str, str]]:
        if not people:
            return {}
        grid, row_of = self._read_file() if self._source.path else self._read(people)
        held = [person for person in people if person in row_of]
        grid = grid.take([row_of[person] for person in held])
        columns = (grid.columns[grid.find(name, "`link.fields` names")].to_pylist() for name in self._names)
        rows = (dict(zip(self._names, row, strict=True)) for row in zip(*columns, strict=True))
        return dict(zip(held, rows, strict=True))

    def _read_file(self) -> tuple[Grid, dict[str, int]]:
        with self._lock:
            if self._file is None or self._file[0] != file_version(self._source):
                self._file = file_version(self._source), *self._read(None)
            return self._file[1:]

    def _read(self, people: list[str] | None) -> tuple[Grid, dict[str, int]]:
        grid, ids = read_when_written(self._source, lambda: read_people(self._source, people))
        return grid, {person: row for row, person in enumerate(ids)}
