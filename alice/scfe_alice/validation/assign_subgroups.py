"""Groups by one of Alice's columns, which need not be in the model."""

from collections import Counter

import numpy as np

from scfe_core.errors import InputError
from scfe_core.tables.table import Field
from scfe_core.type_aliases import Floats
from scfe_joint.validation.shares.metric_sums import FEWEST, MOST_GROUPS

_OTHERS, _UNKNOWN = "(others)", "(unknown)"
_BANDS = 4


def group_names(field: Field, values: Floats) -> list[str]:
    """Each person's. Nobody is left over, or the groups could be subtracted from the whole."""
    names = group_labels(field, values)
    ranked = [name for name, size in Counter(names).most_common() if size >= FEWEST]
    kept = ranked if len(set(names)) <= MOST_GROUPS else ranked[: MOST_GROUPS - 1]
    if 0 < sum(name not in kept for name in names) < FEWEST:
        kept = kept[:-1]
    if not kept:
        raise InputError(
            f"`{field.name}` gives no two groups of at least {FEWEST} of these {len(names):,} people",
            "leave out --by, or wait for more people",
        )
    return [name if name in kept else _OTHERS for name in names]


def group_labels(field: Field, values: Floats) -> list[str]:
    """Each person's, before small groups are pooled. A number with many values goes by its quartiles."""
    known = values[~np.isnan(values)]
    if field.kind == "category" or len(np.unique(known)) <= MOST_GROUPS:
        return [_UNKNOWN if np.isnan(own) else str(field.show(own)) for own in values]
    bands = np.unique(np.quantile(known, np.arange(1, _BANDS) / _BANDS)).searchsorted(values)
    members = {
        band: values[(bands == band) & ~np.isnan(values)] for band in np.unique(bands[~np.isnan(values)])
    }
    names = {band: f"{field.show(own.min())} to {field.show(own.max())}" for band, own in members.items()}
    return [_UNKNOWN if np.isnan(own) else names[band] for own, band in zip(values, bands, strict=True)]
