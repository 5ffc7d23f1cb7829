"""Reads the model that a column's `computed_by` names, and checks it against the column's own cells."""

import base64
import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from scfe_core.config.sections.data_and_columns import ColumnRule, ExistingModel
from scfe_core.errors import InputError
from scfe_core.structure.relations.onnx_and_lightgbm import model_outputs, runner_of, scores_of
from scfe_core.structure.relations.relation_checks import MOST_ROWS, bind, score_tolerance
from scfe_core.tables.column_encoding import Computation, Relation, Schema
from scfe_core.tables.table import Table
from scfe_core.text_normalisation import fold
from scfe_core.type_aliases import Bools, Floats

_MOST_MEGABYTES = 64
_MISMATCHED_SHARE = 0.01
"""In single precision, a few rows fall on the other side of a tree's threshold."""
_FEWEST_ROWS = 20


def computed_relations(table: Table, rules: Mapping[str, ColumnRule]) -> tuple[Relation, ...]:
    """A relation for each column of the `table` whose rule has `computed_by`. Each holds its model whole."""
    return tuple(
        _relation(_sample(table), at, rule.computed_by)
        for name, rule in rules.items()
        if rule.computed_by and (at := table.position(name)) is not None
    )


def check_stored_models(schema: Schema, table: Table) -> None:
    """Refuses newer rows, with the `schema`'s columns, if another model than the stored one scored them."""
    rows = _sample(table).values
    for relation in bind((own for own in schema.relations if own.computation), schema.columns, table.fields):
        if len(rows) >= _FEWEST_ROWS and (~relation.holds(rows)).mean() > _MISMATCHED_SHARE:
            raise InputError(
                f"`{relation.columns[0].name}` no longer matches the model that `prepare` stored for it",
                "correct the column, or name the new model under `computed_by` and run `prepare`",
            )


def read_model_file(source: ExistingModel) -> bytes:
    try:
        if source.file.stat().st_size > _MOST_MEGABYTES << 20:
            raise InputError(f"{source.file} is larger than the limit of {_MOST_MEGABYTES} MB for a model")
        return source.file.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {source.file}, which `computed_by` names: {error.strerror}") from None


def _sample(table: Table) -> Table:
    return table.take(range(0, len(table.values), len(table.values) // MOST_ROWS + 1))


def _relation(table: Table, at: int, source: ExistingModel) -> Relation:
    field, content = table.fields[at], base64.b64encode(read_model_file(source)).decode()
    if field.kind not in ("number", "integer"):
        raise InputError(f"`{field.name}` has `computed_by`, and is a {field.kind}", "give it `type: number`")
    try:
        names = runner_of(content).names
    except ValueError:
        raise InputError(
            f"{source.file} is neither a usable ONNX model nor a whole model in LightGBM's text format",
            "convert it with skl2onnx or onnxmltools, or use LightGBM's `save_model`; no pickle is loaded",
        ) from None
    inputs = _inputs(table, at, source, names)
    plain = Computation(content=content, column=field.name, inputs=tuple(table.names[own] for own in inputs))
    rows = table.values[~np.isnan(table.values[:, at])]
    if len(rows) < _FEWEST_ROWS:
        raise InputError(f"`{field.name}` needs {_FEWEST_ROWS} values to check {source.file} against")
    try:
        outputs = model_outputs(plain, rows[:, inputs], [table.fields[own].labels for own in inputs])
    except Exception:  # its message may quote a cell
        raise InputError(
            f"{source.file} cannot be run on the columns {', '.join(plain.inputs)}",
            "it must take any number of rows, with these columns' types, and give numbers",
        ) from None
    cells, fewest = rows[:, at], 1.0
    allowed = score_tolerance(field.decimals, cells, float(np.ptp(cells)))
    for computation, is_free in _scalings(plain, outputs, cells):
        is_wrong = ~(np.abs(scores_of(computation, outputs) - cells) <= allowed)
        if (share := max(is_wrong.mean(), is_wrong[is_free].mean())) <= _MISMATCHED_SHARE:
            return Relation(text=f"{field.name} = model({', '.join(plain.inputs)})", computation=computation)
        fewest = min(fewest, share)
    raise InputError(
        f"{source.file} does not give the values of `{field.name}`: at best, {fewest:.0%} of the rows differ",
        f"it was given {', '.join(plain.inputs)}. Check that it is the version that scored these rows, and "
        "list its columns in their order under `inputs`",
    )


def _inputs(table: Table, column: int, source: ExistingModel, names: Sequence[str]) -> list[int]:
    """Those that the config lists, or that the file names, or else all the other columns in their order."""
    others = [at for at in range(len(table.fields)) if at != column]
    place_of = {_plain(table.names[at]): at for at in others} | {fold(table.names[at]): at for at in others}
    wanted = source.inputs or names
    found = [place_of.get(fold(name), place_of.get(_plain(name))) for name in wanted]
    inputs = [at for at in found if at is not None]
    if (inputs or source.inputs) and None in found:
        raise InputError(
            f"{source.file} needs `{wanted[found.index(None)]}`, which is not among the other columns in use",
            "those are: " + ", ".join(table.names[at] for at in others),
        )
    if len(inputs := inputs or others) != len(names):
        raise InputError(
            f"{source.file} takes {len(names)} inputs, and would be given {len(inputs)} columns",
            f"list them in the model's order: `computed_by: {{file: {source.file.name}, inputs: [a, b]}}`",
        )
    return inputs


def _plain(name: str) -> str:
    """Exporters replace spaces and signs in a name."""
    return re.sub(r"[\W_]+", "", fold(name))


def _scalings(plain: Computation, outputs: Floats, cells: Floats) -> Iterator[tuple[Computation, Bools]]:
    """Candidates for the column's scale: each output itself, and then a linear function of it or of its log
    odds, which may be clipped at either end. With each come the rows that are not clipped."""
    whole = [plain.model_copy(update={"output": at}) for at in range(outputs.shape[1])]
    yield from ((own, np.ones(len(cells), bool)) for own in whole)
    is_inside = (cells.min() < cells) & (cells < cells.max())
    for own in (*whole, *(own.model_copy(update={"is_log_odds": True}) for own in whole)):
        values = scores_of(own, outputs)
        is_fitted = is_inside & np.isfinite(values)
        if len(np.unique(values[is_fitted])) < 3:
            continue
        for _ in range(2):  # the second fit leaves out the few rows that may differ
            factor, offset = np.polyfit(values[is_fitted], cells[is_fitted], 1)
            errors = np.abs((line := offset + factor * values) - cells)
            is_fitted &= errors <= np.quantile(errors[is_fitted], 1 - _MISMATCHED_SHARE)
        is_cut = ~is_inside & (errors > 2 * errors[is_fitted].max())
        low = float(cells.min()) if (is_cut & (line < cells.min())).any() else None
        high = float(cells.max()) if (is_cut & (line > cells.max())).any() else None
        update = {"factor": float(factor), "offset": float(offset), "low": low, "high": high}
        yield own.model_copy(update=update), is_inside
