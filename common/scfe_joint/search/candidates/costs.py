"""What one party's part of a candidate costs a person, and its part of the pool. All of it is local."""

from dataclasses import dataclass

import numpy as np

from scfe_core.config.sections.study import Loss
from scfe_core.tables.schema import Schema
from scfe_core.type_aliases import Bools, Floats, Ints
from scfe_joint.search.constraints.column_rules import Rules
from scfe_joint.search.constraints.feasible_set import differs, keeps_rules


@dataclass(frozen=True)
class Proposals:
    values: Floats
    is_changed: Bools
    is_valid: Bools
    signatures: Ints
    """Equal for candidates that count as the same advice, as far as this party's part goes."""


@dataclass(frozen=True)
class Proposer:
    schema: Schema
    rules: Rules
    pool: Floats
    person: Floats

    def from_pool(self) -> Proposals:
        """Whole synthetic rows."""
        values = self._keeping_equivalents(self.pool)
        is_changed = differs(values, self.person)
        is_valid = keeps_rules(self.schema, self.rules, self.person, values)
        is_valid &= ~self.rules.knock_outs.failed(values).any(axis=1)
        return Proposals(values, is_changed, is_valid, _numbered(np.nan_to_num(values, nan=np.inf)))

    def losses(self, values: Floats, loss: Loss) -> Floats:
        """This party's part of the paper's equation 1, in which L2 is squared so that the parts add up."""
        distances = self.distances(values)
        weighted = loss.l0 * differs(values, self.person) + loss.l1 * distances + loss.l2 * distances**2
        weights = np.array([limit.weight for limit in self.rules.limits])
        return np.asarray(weighted @ weights / max(loss.l0, loss.l1, loss.l2))

    def distances(self, values: Floats) -> Floats:
        """Per column, as a share of its range. Another category, or a value where none was, counts one."""
        scaled = np.abs(values - self.person) / [column.span for column in self.schema.columns]
        is_category = np.array([column.kind == "category" for column in self.schema.columns], bool)
        return np.where(is_category | np.isnan(scaled), differs(values, self.person), scaled)

    def _keeping_equivalents(self, values: Floats) -> Floats:
        """The model cannot tell rare labels apart, so a person who has one keeps it."""
        pooled = np.array(
            [len(c.categories) if c.kind == "category" else np.inf for c in self.schema.columns]
        )
        return np.where((values >= pooled) & (self.person >= pooled), self.person, values)


def _numbered(rows: Floats) -> Ints:
    rows = np.pad(rows, [(0, 0), (0, not rows.shape[1])])  # Alice may have no column
    whole_rows = np.ascontiguousarray(rows).view(f"V{rows.itemsize * rows.shape[1]}")[:, 0]
    return np.unique(whole_rows, return_inverse=True)[1]
