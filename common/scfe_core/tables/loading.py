"""From a file or a database to a typed table: who the rows are, which columns are used, and the outcome."""

import logging
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scfe_core.config.sections.data_and_columns import ColumnRule, DataSource, FileFormat
from scfe_core.errors import InputError
from scfe_core.limits import MAX_CLASSES, MAX_COLUMNS, MAX_NAME_LENGTH
from scfe_core.tables.parsing.column_types import FEW_VALUES, ColumnParser, ParsedColumn
from scfe_core.tables.parsing.dates import may_be_dates
from scfe_core.tables.parsing.identifier_columns import why_identifying
from scfe_core.tables.parsing.protected_columns import is_protected
from scfe_core.tables.readers.file_or_database import read_source
from scfe_core.tables.readers.files import frame_grid, read_grid
from scfe_core.tables.table import Field, Table
from scfe_core.tables.text_grid import MAYBE_MISSING, SHORTENED, Cells, Grid, RowError, matches, ragged_row
from scfe_core.text_normalisation import fold
from scfe_core.type_aliases import Bools, Kind

if TYPE_CHECKING:
    import pandas as pd

_HEADER_HINT = "if the header was not found, set `data.header_line`, `data.names` or `data.{}`"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LoadedTable:
    table: Table
    """The feature columns in use."""
    target: Table | None
    """One column, for the same IDs. It is NaN where a row has no outcome."""
    left_out: dict[str, str]
    """The reason, by column name. It continues a sentence after the name, as `looks like free text` does."""
    warnings: tuple[str, ...]


def load_table(
    source: DataSource,
    rules: Mapping[str, ColumnRule],
    *,
    without: Container[str] = (),
    needed: Sequence[str] = (),
) -> LoadedTable:
    """Reads a party's table for training, and infers the types that its `rules` do not declare.

    The rows of the IDs in `without` are dropped unread. The `needed` columns are kept even if constant.
    """
    try:
        grid, ids = read_people(source, None, without, is_strict=True)
        return _infer_table(grid, ids, source, rules, needed)
    except InputError as error:
        error.table = source.path
        raise


def load_known(
    source: DataSource,
    fields: Sequence[Field],
    parser: Callable[[Grid], ColumnParser] = ColumnParser,
    people: Sequence[str] | None = None,
) -> Table:
    """Reads exactly the columns in `fields`, as a model knows them, for `people` or else for everyone."""
    grid, ids = read_people(source, people, is_strict=True)
    for warning in grid.warnings:
        log.warning("%s", warning)
    return replace(_read_known(grid, fields, parser(grid)), ids=ids)


def table_from_frame(
    frame: "pd.DataFrame", fields: Sequence[Field], parser: Callable[[Grid], ColumnParser] = ColumnParser
) -> Table:
    """As `load_known`, for raw rows that have no IDs."""
    grid = frame_grid(frame, fields)
    return _read_known(grid, fields, parser(grid))


def read_people(
    source: DataSource,
    people: Sequence[str] | None = None,
    without: Container[str] = (),
    *,
    only_ids: bool = False,
    is_strict: bool = False,
) -> tuple[Grid, tuple[str, ...]]:
    """The rows of `people`, or of everyone, as text, and their IDs. Those in `without` are left out.

    A row whose ID is empty or damaged is skipped, and a repeated ID comes once for each of its rows. With
    `is_strict` these are errors, as is a wrong number of cells, but only in the rows that were asked for.
    """
    grid = read_source(source, people, only_ids=only_ids)
    hint = _HEADER_HINT.format("separator" if grid.separator else "sheet") if source.path else None
    at = grid.find(source.id_name, "`data.id` names", hint)
    cells, wanted = _id_cells(grid, at, source), set(people or ())
    texts = cells.texts.to_pylist()
    is_kept = np.array([(people is None or own in wanted) and own not in without for own in texts], bool)
    if not is_strict:
        is_kept &= ~np.any([faulty for faulty, _, _ in _id_faults(cells)], axis=0)
    if not is_kept.all():
        rows = np.flatnonzero(is_kept[cells.codes])
        grid, cells = grid.take(rows), replace(cells, codes=cells.codes[rows])
    if is_strict:
        if grid.ragged and (line := min(grid.ragged.keys() & grid.lines.tolist(), default=0)):
            raise ragged_row(grid.source, line, grid.ragged[line], len(grid.names))
        _refuse_faulty_ids(grid, cells)
    return grid, tuple(texts[code] for code in cells.codes.tolist())


def _infer_table(
    grid: Grid,
    ids: tuple[str, ...],
    source: DataSource,
    rules: Mapping[str, ColumnRule],
    needed: Sequence[str],
) -> LoadedTable:
    id_places = {grid.positions[fold(name)] for name in (source.id_name, *source.id_columns)}
    target_at = None if source.target is None else grid.find(source.target, "`data.target` names")
    if target_at in id_places:
        raise InputError("`data.id` and `data.target` name the same column")
    rule_at = _match_rules(grid, rules)
    warnings = list(grid.warnings)
    if source.id_case is None and _has_stray_capitals(ids):
        warnings.append(
            f"some IDs in `{source.id_name}` have capitals, and will not match the same IDs without; "
            "to ignore letter case, set `data.id_case: lower`, and otherwise `data.id_case: keep`"
        )
    others = [at for at in range(len(grid.names)) if at not in (*id_places, target_at)]
    target = None if target_at is None else _infer_target(grid, target_at, rule_at, warnings)
    features, left_out = _infer_features(grid, {at: rule_at.get(at) for at in others}, needed, warnings)
    # The outcome alone is enough, unless columns that were meant to be used have dropped out.
    is_meant = all(at in rule_at and rule_at[at].type == "ignore" for at in others)
    if not features and not (target and is_meant):
        reasons = "; ".join(f"`{name}` {reason}" for name, reason in list(left_out.items())[:FEW_VALUES])
        raise InputError(f"{grid.source} has no usable column beside the ID and any target", reasons or None)
    outcome = None if target is None else _table(grid, [target], ids)
    return LoadedTable(_table(grid, features, ids), outcome, left_out, tuple(warnings))


def read_cells(path: Path, file_format: FileFormat) -> "pd.DataFrame":
    """The table as clean text, "" where missing, which reads the same when saved as a default CSV."""
    import pandas as pd

    grid = read_grid(path, file_format)
    parser = ColumnParser(grid)
    columns = (grid.cells(at) for at in range(len(grid.names)))
    return pd.DataFrame({c.name: np.array(parser.plain_texts(c), dtype=object)[c.codes] for c in columns})


def left_out_warning(name: str, reason: str) -> str:
    return f"`{name}` is left out, as it {reason}; to use it, give it a `type` under `columns`"


def check_ids(path: Path, id_name: str, file_format: FileFormat) -> None:
    """Refuses faulty IDs in a file that is about to be split, while errors can still name its lines."""
    source = DataSource(path=path, id=id_name, **file_format.model_dump(exclude_unset=True))
    grid = read_grid(path, source)
    _refuse_faulty_ids(grid, _id_cells(grid, grid.find(id_name, "--id names"), source))


def _table(grid: Grid, columns: Sequence[ParsedColumn], ids: tuple[str, ...] = ()) -> Table:
    values = np.column_stack([np.empty((len(grid.lines), 0)), *(column.values for column in columns)])
    return Table(ids, tuple(column.field for column in columns), values)


def _read_known(grid: Grid, fields: Sequence[Field], parser: ColumnParser) -> Table:
    """The labels of `fields` keep their codes, and unseen labels come after them."""
    columns = [parser.read_like(grid.cells(grid.find(f.name, "the model uses"), f), f) for f in fields]
    return _table(grid, columns).coded_as(fields)


def _match_rules(grid: Grid, rules: Mapping[str, ColumnRule]) -> dict[int, ColumnRule]:
    rule_at = {}
    for name, rule in rules.items():
        if (at := grid.find(name, "`columns` has a rule for")) in rule_at:
            raise InputError(f"`columns` has two rules for `{grid.names[at]}`", "join them into one")
        rule_at[at] = rule
    return rule_at


def _id_cells(grid: Grid, at: int, source: DataSource) -> Cells:
    cells = grid.cells(at)
    if source.id_case == "lower" or matches(cells.texts, ".*[.,]0+").any():  # else all are canonical
        canonical = pa.array(map(source.canonical_id, cells.texts.to_pylist()), pa.string())
        cells = Cells.of(cells.name, pa.chunked_array([canonical.take(cells.codes)]))
    return cells


def _id_faults(cells: Cells) -> list[tuple[Bools, str, str]]:
    """For each way in which a text can fail to be an ID: which texts do, the problem, and a hint."""
    lengths, shortened = np.asarray(pc.utf8_length(cells.texts)), matches(cells.texts, SHORTENED)
    return [
        (lengths == 0, "is empty", "give each row an ID, or remove the row"),
        (lengths > MAX_NAME_LENGTH, f"is over {MAX_NAME_LENGTH} characters long", "check `data.id`"),
        (shortened, "was cut to scientific notation", "export the column again, formatted as text"),
    ]


def _refuse_faulty_ids(grid: Grid, cells: Cells) -> None:
    for faulty, problem, hint in _id_faults(cells):
        if faulty[cells.codes].any():
            raise RowError(f"{grid.place(faulty[cells.codes])}: the ID in `{cells.name}` {problem}", hint)
    if (repeated := cells.counts > 1).any():
        others = f", and {repeated.sum() - 1:,} other IDs also repeat" if repeated.sum() > 1 else ""
        raise RowError(
            f"{grid.place(cells.codes == repeated.argmax())}: duplicate ID in `{cells.name}`{others}",
            "keep one row for each person",
        )


def _has_stray_capitals(ids: Sequence[str]) -> bool:
    """Whether capitals look accidental: only some IDs have them, or the IDs are e-mail addresses."""
    capitalised = [person for person in ids if person != person.lower()]
    return bool(capitalised) and (any(map(str.islower, ids)) or any("@" in person for person in capitalised))


def _typed(parser: ColumnParser, cells: Cells, kind: Kind | None, most_codes: int) -> ParsedColumn:
    typed = parser.read_as(cells, kind) if kind else parser.infer(cells, most_codes=most_codes)
    return typed.with_field(is_percent=bool(matches(cells.texts, ".*%").any()))


def _infer_target(
    grid: Grid, at: int, rule_at: Mapping[int, ColumnRule], warnings: list[str]
) -> ParsedColumn:
    cells, kind = grid.cells(at), rule_at.get(at, ColumnRule()).type
    subject = f"{grid.source}: the target `{cells.name}`"
    if kind == "ignore":
        raise InputError(f"{subject} cannot have `type: ignore`")
    typed = _typed(ColumnParser(grid), cells, kind, FEW_VALUES)
    count = len(typed.distinct)
    if count < 2:
        raise InputError(f"{subject} is {'constant' if count else 'empty'}, so there is nothing to learn")
    if typed.field.kind == "date":
        raise InputError(f"{subject} holds dates", "use a number, such as days elapsed, or classes")
    if len(typed.field.labels) > MAX_CLASSES:
        raise InputError(
            f"{subject} has {count:,} classes, and the limit is {MAX_CLASSES}",
            "merge classes; if it is a number, give it `type: number` under `columns`",
        )
    if any(fold(label) in MAYBE_MISSING for label in typed.field.labels):
        warnings.append(
            f"a class of `{cells.name}` looks like a missing value; if it is one, list it in `data.missing`"
        )
    return typed


def _infer_features(
    grid: Grid, rule_at: Mapping[int, ColumnRule | None], needed: Sequence[str], warnings: list[str]
) -> tuple[list[ParsedColumn], dict[str, str]]:
    parser, features, left_out = ColumnParser(grid), [], {}
    for at, given_rule in rule_at.items():
        name, rule = grid.names[at], given_rule or ColumnRule()
        if rule.type == "ignore":
            left_out[name] = "has `type: ignore`"
            continue
        cells = grid.cells(at)
        is_ordered = rule.change in ("increase", "decrease") or (rule.min, rule.max) != (None, None)
        typed = _typed(parser, cells, rule.type, most_codes=0 if is_ordered else 2)
        if not rule.type and typed.field.kind == "category" and may_be_dates(cells):
            warnings.append(
                f'`{name}` is read as labels; if it holds dates, set `data.date_format`, such as "%b-%y"'
            )
        count = len(typed.distinct)
        if count == 1 and fold(name) in map(fold, needed):
            features.append(typed)
        elif count == 0 or (count == 1 and not np.isnan(typed.values).any()):
            left_out[name] = "is constant" if count else "is empty"
        elif given_rule is None and is_protected(name, typed.field.labels):
            left_out[name] = "looks like a protected characteristic, such as sex, race or religion"
            warnings.append(
                f"`{name}` is left out, as it {left_out[name]}; where the law allows its use, as it may in "
                "medicine, give it a `type` under `columns`"
            )
        elif not rule.type and (reason := "has one value" if count == 1 else why_identifying(cells, typed)):
            left_out[name] = reason
            warnings.append(left_out_warning(name, reason))
        else:
            features.append(typed)
        if len(features) > MAX_COLUMNS:
            raise InputError(
                f"{grid.source} has more than the limit of {MAX_COLUMNS} columns in use",
                "remove some, or give them `type: ignore`",
            )
    return features, left_out
