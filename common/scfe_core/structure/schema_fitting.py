"""Fits a party's schema with its relations, codes and grids, as configured or as detected in the rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from scfe_core.config.formula_parser import parse
from scfe_core.config.sections.data_and_columns import ColumnRule, Discover
from scfe_core.structure.config_value_parsing import codes_of, step_of
from scfe_core.structure.detection.formula_discovery import find_equations
from scfe_core.structure.detection.inequalities_one_hot_and_pairings import (
    find_inequalities,
    find_one_hot,
    find_pairings,
)
from scfe_core.structure.detection.sentinels_steps_and_outliers import (
    find_codes,
    find_levels,
    find_step,
    usual_range,
)
from scfe_core.structure.relations.relation_checks import MOST_ROWS, BoundRelation, OneHot, bind, relation_in
from scfe_core.tables.column_encoding import Column, Relation, Schema, fit_column
from scfe_core.tables.table import Field, Table
from scfe_core.text_normalisation import fold
from scfe_core.type_aliases import Floats

_NOISE = 0.03
_EVIDENCE = 12


@dataclass
class Discoveries:
    """What the rows show and the config does not say. Codes and steps are by column name."""

    codes: dict[str, tuple[float, ...]] = field(default_factory=dict)
    steps: dict[str, float] = field(default_factory=dict)
    relations: list[str] = field(default_factory=list)
    mistyped: list[str] = field(default_factory=list)
    """The columns with a few cells far from all the others."""
    broken: dict[str, float] = field(default_factory=dict)
    """The share of rows that break a relation of the config, where that is more than noise."""

    def sentences(self) -> Iterator[str]:
        if self.relations:
            yield "relations: " + "; ".join(self.relations)
        if self.codes:
            listed = (f"{' and '.join(map(_shown, codes))} in `{name}`" for name, codes in self.codes.items())
            yield "codes, which are no quantities: " + ", ".join(listed)
        if self.steps:
            yield "steps of " + ", ".join(f"{_shown(step)} in `{name}`" for name, step in self.steps.items())


def _shown(number: float) -> str:
    return np.format_float_positional(number, trim="-")


def fit_structure(
    table: Table,
    rules: Mapping[str, ColumnRule],
    relations: Sequence[str],
    discover: Discover,
    computed: Sequence[Relation] = (),
    everyone: Table | None = None,
) -> tuple[Schema, Discoveries]:
    """`computed` are the relations of existing models. No other is looked for around their outputs.

    If the `table` is part of a larger one, `everyone`, relations are looked for there. They show in the
    columns that advice may change, and the peer, who learns those, has chosen the part.
    """
    found = Discoveries()
    columns, sample = _columns_and_sample(table, rules, discover, found)
    searched, rows = columns, sample
    if everyone:
        searched, rows = _columns_and_sample(sample_of(everyone), rules, discover, Discoveries())
    configured = [relation_in(sample, text) for text in relations]
    bound = bind(configured, columns)
    shares = {relation.text: float(1 - relation.holds(sample.values).mean()) for relation in bound}
    found.broken = {text: share for text, share in shares.items() if share > _NOISE}
    outputs = {fold(own.computation.column) for own in computed if own.computation}
    texts = _find_relations(searched, rows.values, bind(configured, searched), discover)
    found.relations = [text for text in texts if outputs.isdisjoint(map(fold, parse(text).names))]
    every = (*configured, *computed, *(relation_in(sample, text) for text in found.relations))
    for at in (relation.derived for relation in bind(every, columns)):
        if at is not None:  # a derived column follows its parts, and has no grid of its own
            columns[at] = columns[at].model_copy(update={"step": None, "levels": ()})
            found.steps.pop(columns[at].name, None)
    return Schema(columns=tuple(columns), relations=every), found


def sample_of(table: Table) -> Table:
    return table.take(np.random.default_rng(0).permutation(len(table.values))[:MOST_ROWS])


def _columns_and_sample(
    table: Table, rules: Mapping[str, ColumnRule], discover: Discover, found: Discoveries
) -> tuple[list[Column], Table]:
    rule_of = {fold(name): rule for name, rule in rules.items()}
    columns = [
        _fit_column(own, cells.copy(), rule_of.get(fold(own.name), ColumnRule()), discover, found)
        for own, cells in zip(table.fields, table.values.T, strict=True)
    ]
    return columns, Schema(columns=tuple(columns)).adopt(sample_of(table))


def _fit_column(
    own: Field, cells: Floats, rule: ColumnRule, discover: Discover, found: Discoveries
) -> Column:
    column = fit_column(own, cells)
    if own.kind == "category":
        return column
    codes, step, levels = codes_of(rule, own), step_of(rule, own), tuple[float, ...]()
    if own.kind != "date" and discover.codes and rule.codes is None and (codes := find_codes(cells)):
        found.codes[own.name] = codes
    if codes:
        column = _with_distinct_scores(column, codes)
    cells = cells[~np.isin(cells, codes)]
    low, high = usual_range(cells)
    if (is_mistyped := (cells < low) | (cells > high)).any():
        found.mistyped.append(own.name)
    if own.kind != "date" and discover.steps and rule.step != 0:
        cells = cells[~is_mistyped]
        widest = find_step(cells, own.decimals)
        if step is None and (step := widest):
            found.steps[own.name] = step
        if step == widest:  # any other step asks for values between the levels
            levels = find_levels(cells)
    structure = {"low": low, "high": high, "codes": codes, "step": step, "levels": levels}
    return column.model_copy(update=structure)


def _with_distinct_scores(column: Column, codes: Sequence[float]) -> Column:
    """No other value is then encoded as a code is, so a model can give each code points of its own."""
    knots = np.union1d(column.knots, np.add.outer(codes, [-1, 0, 1]))
    scores = 0.99 * np.interp(knots, column.knots, column.scores) + np.linspace(-0.04, 0.04, len(knots))
    return column.model_copy(update={"knots": tuple(knots.tolist()), "scores": tuple(scores.tolist())})


def _find_relations(
    columns: Sequence[Column], rows: Floats, configured: list[BoundRelation], discover: Discover
) -> list[str]:
    at = [place for place, column in enumerate(columns) if column.kind != "category"]
    numeric, numbers = [columns[place] for place in at], rows[:, at]
    for column, cells in zip(numeric, numbers.T, strict=True):
        cells[np.isin(cells, column.codes) | (cells < column.low) | (cells > column.high)] = np.nan
    bound = list(configured)

    def keep(texts: Sequence[str]) -> None:
        for relation in bind([Relation(text=text) for text in texts], columns):
            if not any(set(relation.at) == set(known.at) for known in bound):
                bound.append(relation)

    keep(groups := find_one_hot(columns, rows))  # even if unwanted, lest they return as other relations
    unwanted = (*discover.skip, *(() if discover.one_hot else groups))
    if discover.relations:
        flags = {place for own in bound if isinstance(own, OneHot) and len(own.at) > 2 for place in own.at}
        numbers[:, [place in flags for place in at]] = np.nan
        keep(find_equations(numeric, numbers, lambda text: _is_exact(text, columns, rows)))
        related = [{at.index(place) for place in relation.at if place in at} for relation in bound]
        keep(find_inequalities(numeric, numbers, related))
        keep(list(find_pairings(columns, rows, flags)))
    skipped = [set(map(fold, parse(text).names)) for text in unwanted]
    return [own.text for own in bound[len(configured) :] if set(map(fold, own.formula.names)) not in skipped]


def _is_exact(text: str, columns: Sequence[Column], rows: Floats) -> bool:
    """Whether nearly all rows satisfy the equation, and far more break it once any column is permuted."""
    (relation,) = bind([Relation(text=text)], columns)
    if relation.holds(rows[:200]).mean() < 0.8:
        return False
    rows = rows[relation.is_known(rows)]
    broken = (~relation.holds(rows)).sum()
    if broken > max(2, _NOISE * len(rows)):
        return False
    for at in relation.at:
        mixed = rows.copy()
        mixed[:, at] = np.roll(rows[:, at], 1)
        if (~relation.holds(mixed)).sum() < _EVIDENCE + 4 * broken:
            return False
    return True
