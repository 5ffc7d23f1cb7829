"""Small tables for the tests of the readers."""

from pathlib import Path

from scfe_core.config.sections.data_and_columns import ColumnRule, DataSource
from scfe_core.tables.loading import LoadedTable, load_table
from scfe_core.tables.table import Field


def load(path: Path, rules: dict | None = None, **settings) -> LoadedTable:
    source = DataSource(path=path, **{"id": "id", **settings})
    return load_table(source, {name: ColumnRule(**rule) for name, rule in (rules or {}).items()})


def write_columns(folder: Path, separator: str = ",", **columns: list) -> Path:
    """A CSV file of these columns, after an `id` column unless they hold one."""
    columns = {"id": [f"p{row}" for row in range(len(next(iter(columns.values()))))], **columns}
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    path = folder / "table.csv"
    path.write_text("".join(separator.join(f'"{cell}"' for cell in row) + "\n" for row in rows), "utf-8")
    return path


def read_column(folder: Path, cells: list, rule: dict | None = None, **settings) -> tuple[Field, list]:
    """The type and the values that a column of these cells is given."""
    path = write_columns(folder, settings.get("separator", ","), x=cells)
    table = load(path, {"x": rule} if rule else None, **settings).table
    (field,) = table.fields
    return field, [field.show(value) for value in table.values[:, 0].tolist()]
