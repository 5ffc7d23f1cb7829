"""Constraints for one request, as typed on the command line."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from scfe_core.config.loading import load_config
from scfe_core.config.parties import AliceConfig
from scfe_core.errors import InputError
from scfe_core.state.records import Records
from scfe_core.text_normalisation import fold
from scfe_joint.model.storage.registry import open_model


def parse_constraints(
    *,
    never: Sequence[str],
    increase: Sequence[str],
    decrease: Sequence[str],
    minima: Sequence[str],
    maxima: Sequence[str],
    allowed: Sequence[str],
    columns: Sequence[str] = (),
) -> dict[str, dict[str, Any]]:
    """The same as `columns` in a config. The names in `columns` tell where a pair with several `=` parts."""
    rules: dict[str, dict[str, Any]] = defaultdict(dict)
    for change, names in (("increase", increase), ("decrease", decrease), ("never", never)):
        for name in names:
            rules[name]["change"] = change if rules[name].get("change", change) == change else "never"
    for key, pairs in (("min", minima), ("max", maxima), ("allowed", allowed)):
        for pair in pairs:
            name, value = parted(key, pair, columns)
            if key == "allowed":
                rules[name].setdefault(key, []).append(value)
            elif rules[name].setdefault(key, value) != value:
                raise InputError(f"--{key} is given twice for `{name}`")
    return rules


def own_columns(config: Path, model: str | None) -> list[str]:
    records = Records.of(load_config(config, AliceConfig))
    return [column.name for column in open_model(records, model).schema.columns]


def parted(key: str, pair: str, columns: Sequence[str]) -> tuple[str, str]:
    """A name may hold `=`, as in debt>=90d, and so may a label, as in <=50K, but no number or date."""
    readings = [(pair[:at], pair[at + 1 :]) for at, sign in enumerate(pair) if sign == "="]
    if not readings:
        raise InputError(f"--{key} takes COLUMN=VALUE, not `{pair}`")
    if key in ("min", "max"):
        return readings[-1]
    known = set(map(fold, columns))
    return next((reading for reading in readings if fold(reading[0]) in known), readings[0])
