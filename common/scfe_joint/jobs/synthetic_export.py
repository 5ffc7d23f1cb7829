"""The order of the messages of `synthetic`, for both roles: Bob sends his columns of the synthetic rows."""

import numpy as np

from scfe_core.tables.table import Table
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.protocol.job_context import Party
from scfe_joint.protocol.messages import SyntheticFields


def bobs_synthetic_columns(party: Party, model: Model) -> Table:
    """Bob calls it only once his policy has allowed it."""
    peer, setup = party.peer, model.setup
    own = model.schema.synthetic_table(model.pool) if party.side == "bob" else None
    fields = peer.pass_message(SyntheticFields, SyntheticFields(fields=own.fields) if own else None).fields
    words = None if own is None else np.ascontiguousarray(own.values).view(np.int64)
    values = peer.pass_array("synthetic", np.int64, (setup.synthetic_rows, len(setup.bob)), words).view(
        np.float64
    )
    if [field.name for field in fields] != [shape.name for shape in setup.bob]:
        raise peer.fault("sent other columns than the model has")
    return Table((), fields, values)
