"""A site explains its own rows offline, in one forward pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from scfe_core.config.sections.data_and_columns import DataSource
from scfe_core.errors import InputError
from scfe_core.tables.table import Table
from scfe_core.text_normalisation import fold, normalise
from scfe_core.type_aliases import Cell, Floats, Ints
from scfe_sites.results.federated_model import Release

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Attributions:
    """How much each column moved each class's probability from its base value, for each row."""

    model: str
    target: str
    classes: tuple[str, ...]
    table: Table
    """The rows that are explained."""
    probabilities: Floats
    """The model's, by row and class. The values add up to the surrogate's, which lie close to them."""
    base_values: Floats
    """By class: the probability when no column is known."""
    values: Floats
    """By row, column and class."""

    @property
    def ids(self) -> tuple[str, ...]:
        return self.table.ids

    @property
    def feature_names(self) -> list[str]:
        return self.table.names

    def cells(self, row: int) -> list[Cell]:
        return list(self.table.cells_of(row).values())

    def places(self, label: object = None) -> Ints:
        """For each row, the place of this class, or else of the row's predicted class."""
        if label is None:
            predicted: Ints = self.probabilities.argmax(axis=1)
            return predicted
        return np.full(len(self.values), self._place(label))

    def to_frame(self, label: object = None) -> "pd.DataFrame":
        """The values for one class, by default the last."""
        import pandas as pd

        values = self.values[:, :, self._place(label)]
        return pd.DataFrame(values, index=list(self.ids), columns=self.feature_names)

    def to_shap(self, label: object = None) -> Any:
        """A `shap.Explanation` for one class, by default the last. It needs the `shap` package."""
        import shap

        place, rows = self._place(label), range(len(self.values))
        shown = [["blank" if cell is None else cell for cell in self.cells(row)] for row in rows]
        return shap.Explanation(
            values=self.values[:, :, place],
            base_values=np.full(len(rows), self.base_values[place]),
            data=self.table.values,
            display_data=np.array(shown, dtype=object),
            feature_names=self.feature_names,
        )

    def _place(self, label: object) -> int:
        known = [fold(name) for name in self.classes]
        if label is not None and fold(str(label)) not in known:
            raise InputError("the model has no such class", f"its classes are: {', '.join(self.classes)}")
        return len(known) - 1 if label is None else known.index(fold(str(label)))


def attribute(release: Release, table: Table) -> Attributions:
    values, explainer = release.schema.values_of(table), release.explainer
    return Attributions(
        model=release.summary.id,
        target=release.schema.target,
        classes=release.schema.classes,
        table=table,
        probabilities=release.model.probabilities(values).astype(np.float64),
        base_values=explainer.game.worth_of_none().astype(np.float64),
        values=explainer.attribute(values),
    )


def choose(table: Table, ids: Sequence[object], source: DataSource) -> Table:
    """The rows with these IDs, or all rows if none is given."""
    typed = [normalise(str(person)) for person in ids]
    people = [person if person in table.row_of else source.canonical_id(person) for person in typed]
    if unknown := [str(at) for at, person in enumerate(people, 1) if person not in table.row_of]:
        raise InputError(
            f"the table has no row for {len(unknown)} of the {len(people)} IDs asked for",
            f"the first is number {unknown[0]}; IDs are text, so 007 is not 7",
        )
    return table.take([table.row_of[person] for person in people]) if people else table
