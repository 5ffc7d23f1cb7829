"""A party's schema and rules, from a table and the keys of a config."""

from pathlib import Path

import numpy as np

from scfe_core.config.node_configs import BobConfig
from scfe_core.structure.schema_fitting import fit_structure
from scfe_core.tables.parsing.numbers import count_decimals
from scfe_core.tables.table import Field, Table
from scfe_joint.search.constraints.column_rules import Rules

CASES = Path(__file__).parents[1] / "cases"
_NODE = {
    "key": "bob.key",
    "certificate": "bob.card",
    "state": "state",
    "listen": "127.0.0.1:7001",
    "peers": {"alice": {"certificate": "alice.card"}, "helper": {"certificate": "helper.card"}},
}


def config_of(path: Path = Path("table.csv"), **keys) -> BobConfig:
    return BobConfig.model_validate({**_NODE, "data": {"path": str(path), "id": "id"}, **keys})


def table_of(**columns) -> Table:
    """Columns of text are categories."""
    fields, values = [], []
    for name, cells in columns.items():
        if np.asarray(cells).dtype.kind == "U":
            labels, cells = np.unique(cells, return_inverse=True)
            fields.append(Field(name=name, kind="category", labels=labels.tolist()))
        else:
            decimals = count_decimals(np.asarray(cells, float), is_scientific=False)
            fields.append(Field(name=name, kind="number" if decimals else "integer", decimals=decimals))
        values.append(np.asarray(cells, float))
    return Table((), tuple(fields), np.column_stack(values))


def found_in(table: Table, **keys):
    config = config_of(**keys)
    return fit_structure(table, config.columns, config.relations, config.discover)[1]


def fitted(table: Table, **keys):
    """The schema, the rules, and the table as the schema codes it."""
    config = config_of(**keys)
    schema = fit_structure(table, config.columns, config.relations, config.discover)[0]
    people = schema.adopt(table)
    return schema, Rules.of(config, people, is_strict=True), people
