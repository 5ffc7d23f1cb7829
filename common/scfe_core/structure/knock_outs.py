"""Knock-out rules applied to a table's columns: which rows fail them."""

from collections.abc import Sequence

import numpy as np

from scfe_core.config.sections.knock_outs import KnockOutRule
from scfe_core.errors import InputError
from scfe_core.structure.config_value_parsing import cells_of
from scfe_core.tables.table import Field
from scfe_core.text_normalisation import fold
from scfe_core.type_aliases import Bools, Floats

_BREAKS = {"<": np.greater_equal, "<=": np.greater, ">": np.less_equal, ">=": np.less}


class KnockOuts:
    def __init__(self, rules: Sequence[KnockOutRule], fields: Sequence[Field], *, is_strict: bool = False):
        """`fields` are those of the rows to be judged. With `is_strict`, a label that a rule asks for must
        be among them. A rule whose column is lacking is an error, and is never passed over."""
        self.rules, self.columns, self.values = rules, list[int](), list[tuple[float, ...]]()
        self._comparisons = [rule.condition.comparison for rule in rules]
        names = [fold(field.name) for field in fields]
        for rule in rules:
            name, comparison, texts = rule.condition
            if fold(name) not in names:
                raise InputError(
                    f"the knock-out `{rule.unless}` names `{name}`, which is not among this party's columns "
                    "in use",
                    "they are: " + ", ".join(field.name for field in fields) + ". To use another, give it a "
                    "`type` under `columns`, and run `prepare`",
                )
            field = fields[at := names.index(fold(name))]
            if field.kind == "category" and comparison in _BREAKS:
                raise InputError(
                    f"the knock-out `{rule.unless}` compares by size, and `{name}` is a category",
                    f"list the labels that pass, as in `{name} in [a, b]`, or set its `type`",
                )
            texts = tuple(own.removesuffix("%") if field.is_percent else own for own in texts)
            role, is_asked_for = "is what a knock-out asks of", is_strict and comparison == "in"
            self.columns.append(at)
            self.values.append(cells_of(texts, field, role, is_strict=is_asked_for))

    def failed(self, rows: Floats) -> Bools:
        """By row and rule. A blank cell fails `is known`, and nothing else."""
        failed = np.zeros((len(rows), len(self.rules)), bool)
        for at, (comparison, values) in enumerate(zip(self._comparisons, self.values, strict=True)):
            cells = rows[:, self.columns[at]]
            if comparison == "is known":
                failed[:, at] = np.isnan(cells)
            elif comparison in _BREAKS:
                failed[:, at] = _BREAKS[comparison](cells, values[0])
            else:
                failed[:, at] = np.isin(cells, values, invert=comparison == "in") & ~np.isnan(cells)
        return failed

    def fail_in(self, rows: Floats, columns: Sequence[int]) -> Bools:
        """Whether each row fails a rule on one of these columns."""
        ruled = [at for at, column in enumerate(self.columns) if column in columns]
        return np.asarray(self.failed(rows)[:, ruled].any(axis=1)) if ruled else np.zeros(len(rows), bool)
