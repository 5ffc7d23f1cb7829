"""Alice's side of `synthetic`."""

from pathlib import Path

import numpy as np

from scfe_alice.connection import Connect
from scfe_core.tables.table import Table
from scfe_joint.jobs.synthetic_export import bobs_synthetic_columns
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.protocol.messages import Synthetic
from scfe_joint.report.csv_export import write_rows


def export_synthetic(model: Model, out: Path, connect: Connect) -> int:
    """Writes her columns, Bob's and the outcome, and returns the number of rows."""
    with connect(Synthetic(model=model.id)) as party:
        his = bobs_synthetic_columns(party, model)
    hers = model.synthetic_schema.synthetic_table(model.synthetic)
    values = np.hstack([hers.values[:, :-1], his.values, hers.values[:, -1:]])
    table = Table((), (*hers.fields[:-1], *his.fields, hers.fields[-1]), values)
    try:
        rows = [table.cells_of(row).values() for row in range(len(values))]
    except (IndexError, OverflowError):
        raise party.peer.fault("sent a value that its column cannot have") from None
    write_rows(table.names, rows, out)
    return len(rows)
