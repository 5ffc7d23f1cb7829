"""Splits one table between Alice and Bob, for a rehearsal."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

import pandas as pd

from scfe_core.errors import InputError
from scfe_core.text_normalisation import fold


class Split(NamedTuple):
    alice: pd.DataFrame
    bob: pd.DataFrame
    id: str
    target: str


def split_columns(
    frame: pd.DataFrame, *, target: Hashable, bob: Iterable[Hashable], id: Hashable | None
) -> Split:
    """Columns are named by their text, so 3 and "3" are the same."""
    frame = frame.rename(columns=str)
    name_of = {fold(name): name for name in frame.columns}

    def find(name: object) -> str:
        if fold(str(name)) not in name_of:
            raise InputError(f"the table has no column `{name}`", "it has: " + ", ".join(frame.columns))
        return name_of[fold(str(name))]

    named = bob if pd.api.types.is_list_like(bob) else [bob]
    target, his = find(target), list(dict.fromkeys(map(find, named)))
    if id is None:
        id = next(
            name for name in ("id", "row", *(f"row_{n}" for n in range(len(name_of)))) if name not in name_of
        )
        frame.insert(0, id, frame.index.map(str))
    else:
        id = find(id)
    if {id, target} & set(his):
        raise InputError("Bob's columns cannot include the ID or the outcome")
    if not his:
        raise InputError("Bob needs at least one column, beside the ID")
    return Split(frame.drop(columns=his), frame[[id, *his]], id, target)
