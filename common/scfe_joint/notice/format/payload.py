"""What the parties hold in additive shares for a notice. Its shape depends on no value."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from scfe_core.type_aliases import Ints
from scfe_joint.notice.format.encrypted_envelope import layout_of
from scfe_joint.notice.shares.reason_codes import REASONS


class Payload(NamedTuple):
    """One party's shares, or the sum of both. An option or a reason that does not exist is all zeros."""

    exists: Ints
    """K zeros and ones. The best option comes first. If none reaches the goal, the nearest is there."""
    is_sure: Ints
    outputs: Ints
    """A row for each option, as `Outcome.numbers` reads it."""
    values: Ints
    """A row for each option: the `value_words` of every column, changed or not."""
    present: Ints
    """The outputs for the person as they are."""
    is_met: Ints
    """One word: whether those meet the goal."""
    reason_exists: Ints
    """Four zeros and ones. The strongest reason comes first."""
    reason_columns: Ints
    """Places in a row of `values`."""
    zero: Ints
    """One word. Its shares must be random ones from the same run, such as those of a product with zero."""

    @classmethod
    def from_sums(cls, sums: Mapping[str, Ints], outputs: int, columns: int) -> Self:
        """Raises ValueError unless the sums are a payload: shares of two runs add up to rubbish."""
        sums = _split_matrix(sums["matrix"], outputs) if "matrix" in sums else sums
        k = np.size(sums.get("exists", ()))
        shapes = (k,), (k,), (k, outputs), (k, columns), (outputs,), (1,), (REASONS,), (REASONS,), (1,)
        if layout_of(sums) != dict(zip(cls._fields, shapes, strict=True)):
            raise ValueError("the shares are of another model")
        own = cls(**sums)
        options = np.column_stack([own.is_sure, own.outputs, own.values])
        if (
            own.zero[0]
            or not np.isin([*own.exists, *own.is_sure, *own.is_met, *own.reason_exists], (0, 1)).all()
            or options[own.exists == 0].any()
            or own.reason_columns[own.reason_exists == 0].any()
            or not np.isin(own.reason_columns, range(columns)).all()
        ):
            raise ValueError("the shares do not belong together")
        return own


def _split_matrix(matrix: Ints, outputs: int) -> dict[str, Ints]:
    """Format 1 has a row for each option, one for the person, and one for each reason."""
    options, (person,), reasons = np.split(matrix, [-REASONS - 1, -REASONS])
    arrays = [options[:, 0], options[:, 1], options[:, 2 : 2 + outputs], options[:, 2 + outputs :]]
    arrays += [person[2 : 2 + outputs], person[:1], reasons[:, 0], reasons[:, 1], person[1:2]]
    return dict(zip(Payload._fields, arrays, strict=True))
