"""A party's `effect` rules, and the orientation of Alice's outcome to which they refer."""

import logging
from typing import NamedTuple

from scfe_core.config.node_configs import DataPartyConfig
from scfe_core.errors import InputError
from scfe_core.tables.column_encoding import Schema
from scfe_core.tables.table import Table
from scfe_core.text_normalisation import fold

log = logging.getLogger(__name__)


class Effect(NamedTuple):
    sign: int
    """1 where the logit must never fall as the value rises, and -1 where it must never rise."""
    order: tuple[str, ...]
    """A category's folded labels, from low to high."""


def effects_of(config: DataPartyConfig, schema: Schema) -> dict[int, Effect]:
    effect_of = {
        fold(name): Effect(1 if rule.effect == "raises" else -1, tuple(map(fold, rule.order or ())))
        for name, rule in config.columns.items()
        if rule.effect
    }
    return {at: effect_of[name] for at, c in enumerate(schema.columns) if (name := fold(c.name)) in effect_of}


def kept_effects(config: DataPartyConfig, table: Table, *, is_supported: bool) -> list[str]:
    """Those that the model will keep, in words that tell two sets of them apart.

    `is_supported` says whether the model's family can keep any.
    """
    effects = []
    for name, rule in config.columns.items():
        if rule.effect and (at := table.position(name)) is not None:
            if table.fields[at].kind == "category" and not rule.order:
                raise InputError(
                    f"`{name}` is a category, so without an `order` it has no `effect`",
                    "list its labels from low to high under `order`",
                )
            effects.append(f"{fold(name)} {rule.effect} {rule.order}")
    if effects and not is_supported:
        log.warning("this kind of model cannot keep an `effect`; `study.model: wide` can")
        return []
    return sorted(effects)


def oriented(config: DataPartyConfig, target: Table) -> tuple[Table, bool]:
    """Alice's outcome, with the favourable one of two classes second, and whether it has a good direction."""
    field, favourable = target.fields[0], config.data.favourable
    if favourable is None:
        return target, field.kind != "category"
    others = [label for label in field.labels if fold(label) != fold(favourable)]
    if len(others) == len(field.labels):
        hint = f"its classes are {', '.join(others)}" if others else "it is a number"
        raise InputError(f"`data.favourable` names no class of `{field.name}`", hint)
    if len(others) > 1:
        return target, False
    field, values = field.recode(target.values, [*others, *set(field.labels).difference(others)])
    return Table(target.ids, (field,), values), True


def why_unoriented(classes: int) -> tuple[str, str]:
    """The cause and the remedy, for an `effect` that has nothing to refer to."""
    if classes > 2:
        return f"an `effect` has no meaning for an outcome of {classes} classes", "leave it out"
    return (
        "an `effect` needs to know which of the two classes is favourable",
        "Alice names it in `data.favourable`",
    )
