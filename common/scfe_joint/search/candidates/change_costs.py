"""What one party's part of a candidate costs a person. All of it is local."""

import numpy as np

from scfe_core.config.sections.study_and_policy import Loss
from scfe_core.tables.column_encoding import Schema
from scfe_core.type_aliases import Floats
from scfe_joint.search.constraints.column_rules import Rules
from scfe_joint.search.constraints.feasible_set import differs


def losses(schema: Schema, rules: Rules, person: Floats, rows: Floats, loss: Loss) -> Floats:
    """This party's part of the paper's equation 1 for each row. L2 is squared, so that the parts add up."""
    sizes = distances(schema, person, rows)
    by_column = loss.l0 * differs(rows, person) + loss.l1 * sizes + loss.l2 * sizes**2
    weights = np.array([limit.weight for limit in rules.limits])
    return np.asarray(by_column @ weights / max(loss.l0, loss.l1, loss.l2))


def distances(schema: Schema, person: Floats, rows: Floats) -> Floats:
    """By row and column, as a share of the column's range. Another label, or a filled blank, counts one."""
    scaled = np.abs(rows - person) / [column.span for column in schema.columns]
    is_category = np.array([column.kind == "category" for column in schema.columns], bool)
    return np.where(is_category | np.isnan(scaled), differs(rows, person), scaled)
