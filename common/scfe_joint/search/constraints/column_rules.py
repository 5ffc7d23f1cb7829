"""A party's private constraints and weights, applied to its own columns."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from scfe_core.config.formula_parser import parse
from scfe_core.config.node_configs import DataPartyConfig
from scfe_core.config.sections.data_and_columns import ColumnRule
from scfe_core.config.sections.knock_outs import KnockOutRule
from scfe_core.errors import InputError
from scfe_core.structure.config_value_parsing import cells_of, codes_of, number_of, step_of
from scfe_core.structure.knock_outs import KnockOuts
from scfe_core.structure.relations.relation_checks import merge_overlapping, relation_in
from scfe_core.tables.column_encoding import Relation
from scfe_core.tables.parsing.protected_columns import is_advised
from scfe_core.tables.table import Field, Table
from scfe_core.type_aliases import Bools, Floats


@dataclass(frozen=True)
class Limit:
    """What one column may change to. A value that stays as it is breaks no limit."""

    may_rise: bool = True
    may_fall: bool = True
    low: float = -math.inf
    high: float = math.inf
    allowed: tuple[float, ...] | None = None
    weight: float = 1.0
    order: tuple[float, ...] | None = None
    """A category's codes, from low to high. A label that is left out is neither left nor proposed."""
    step: float | None = None
    codes: tuple[float, ...] = ()
    max_change: float = math.inf
    max_share: float = math.inf
    status: Literal["declared", "undeclared", "never"] = "undeclared"
    """What its owner says under `change`. A request may declare a column. One that fixes a column keeps its
    status, since the peer learns which columns may change, and a request is about one person."""
    is_advised: bool = False
    """Whether a notice may advise on it."""
    may_lead: bool = True
    """If not, it changes only to follow another column."""

    @property
    def has_max_change(self) -> bool:
        return min(self.max_change, self.max_share) < math.inf

    @property
    def is_open(self) -> bool:
        """Whether it admits any number."""
        is_bounded = self.has_max_change or (self.low, self.high) != (-math.inf, math.inf)
        return self.may_rise and self.may_fall and not (is_bounded or self.step) and self.allowed is None

    def place(self, values: Floats) -> Floats:
        """Where values stand on the scale along which a column rises and falls."""
        if self.order is None:
            return values
        is_at = values[..., None] == np.array(self.order)
        return np.where(is_at.any(axis=-1), is_at @ np.arange(len(self.order)), np.nan)

    def reach(self, old: float) -> tuple[float, float]:
        """The least and the most that a value may become, on that scale."""
        most = min(self.max_change, self.max_share * abs(old) if self.max_share < math.inf else math.inf)
        if most == math.inf:
            return self.low, self.high
        most += 1e-12 * (most + abs(old))  # 0.1 + 0.7 falls short of 0.8
        return max(old - most, self.low), min(old + most, self.high)

    def admits(self, old: float, new: Floats) -> Bools:
        """Whether `old` may become each `new` value. A missing value fails every comparison."""
        start, ends = float(self.place(np.array(old))), self.place(new)
        least, most = self.reach(start)
        admitted = (least <= ends) & (ends <= most)
        if self.order is not None or not (self.may_rise and self.may_fall):
            admitted &= (self.may_rise & (ends > start)) | (self.may_fall & (ends < start))
        return admitted if self.allowed is None else admitted & np.isin(new, self.allowed)

    def tightened(self, rule: ColumnRule, field: Field, *, is_strict: bool) -> Self:
        """This limit with a config's or a request's `rule` for the `field` added."""
        _check_kind(rule, field, has_order=(rule.order, self.order) != (None, None))
        allowed, order, step = self.allowed, self.order, step_of(rule, field)
        if rule.allowed is not None:
            listed = cells_of(rule.allowed, field, "is allowed for", is_strict=is_strict)
            allowed = tuple(value for value in listed if allowed is None or value in allowed)
        if rule.order is not None:
            order = cells_of(rule.order, field, "is in the order of", is_strict=is_strict)
        if self.order not in (None, order) or (step and self.step not in (None, step)):
            raise InputError(f"a constraint cannot replace the `order` or `step` that `{field.name}` has")
        change = math.inf if rule.max_change is None else float(str(rule.max_change).removesuffix("%"))
        amount, share = (math.inf, change / 100) if isinstance(rule.max_change, str) else (change, math.inf)
        return replace(
            self,
            status="declared" if rule.is_declared and self.status != "never" else self.status,
            is_advised=self.is_advised or (self.status != "never" and is_advised(field.name, rule)),
            may_rise=self.may_rise and rule.change in ("any", "increase"),
            may_fall=self.may_fall and rule.change in ("any", "decrease"),
            low=self.low if rule.min is None else max(self.low, number_of(rule.min, field)),
            high=self.high if rule.max is None else min(self.high, number_of(rule.max, field)),
            allowed=allowed,
            weight=self.weight * rule.weight,
            order=order,
            step=step or self.step,
            codes=self.codes + codes_of(rule, field, is_strict=is_strict),
            max_change=min(self.max_change, amount),
            max_share=min(self.max_share, share),
        )


@dataclass(frozen=True)
class Rules:
    """One party's rules for one request, with columns by position."""

    limits: tuple[Limit, ...]
    units: tuple[tuple[int, ...], ...]
    """Columns that change as one. Each column is in exactly one unit, most of them alone."""
    relations: tuple[Relation, ...] = ()
    """The config's. Those found in the rows are in the model's schema."""
    skipped: tuple[tuple[int, ...], ...] = ()
    """Sets of columns among which the config wants no relation found."""
    copies: tuple[tuple[int, ...], ...] = ()
    """Groups of near copies, which move together."""
    fields: tuple[Field, ...] = ()
    """Those of the table that the rules were applied to."""
    knock_out_rules: tuple[KnockOutRule, ...] = ()

    @cached_property
    def knock_outs(self) -> KnockOuts:
        return KnockOuts(self.knock_out_rules, self.fields)

    def fixing(self, columns: Collection[int]) -> Self:
        limits = (
            replace(limit, may_rise=False, may_fall=False) if at in columns else limit
            for at, limit in enumerate(self.limits)
        )
        return replace(self, limits=tuple(limits))

    @classmethod
    def of(
        cls,
        config: DataPartyConfig,
        table: Table,
        extra: Mapping[str, ColumnRule] | None = None,
        *,
        is_strict: bool = False,
    ) -> Self:
        """`is_strict` is for the table that the config was written for. An older model may lack a column
        or a label that the config names. What one request adds in `extra` is always checked."""
        limits = [Limit()] * len(table.fields)
        for name, rule in config.columns.items():
            if (at := table.position(name)) is not None:
                limits[at] = limits[at].tightened(rule, table.fields[at], is_strict=is_strict)
                if rule.change == "never":
                    limits[at] = replace(limits[at], status="never")
        for name, rule in (extra or {}).items():
            at = _position(table, str(name), "a constraint")
            limits[at] = limits[at].tightened(rule, table.fields[at], is_strict=True)
        groups = [
            [_position(table, n, "`together`") for n in group if is_strict or table.position(n) is not None]
            for group in config.together
        ]
        units = merge_overlapping([*([at] for at in range(len(limits))), *groups])
        relations = tuple(relation_in(table, text) for text in config.relations)
        KnockOuts(config.knock_outs, table.fields, is_strict=is_strict)
        return cls(
            tuple(limits),
            tuple(units),
            relations,
            unrelated_columns(config, table),
            fields=table.fields,
            knock_out_rules=config.knock_outs,
        )


def unrelated_columns(config: DataPartyConfig, table: Table) -> tuple[tuple[int, ...], ...]:
    """Sets of the `table`'s columns among which the `config` wants no relation found."""
    sets = (
        [parse(text).names for text in config.discover.skip] if config.discover.relations else [table.names]
    )
    found = (tuple(at for at in map(table.position, names) if at is not None) for names in sets)
    return tuple(filter(None, found))


def _position(table: Table, name: str, source: str) -> int:
    at = table.position(name)
    if at is None:
        raise InputError(
            f"{source} names `{name}`, which is not among this party's columns in use",
            "they are: " + ", ".join(table.names),
        )
    return at


def _check_kind(rule: ColumnRule, field: Field, *, has_order: bool) -> None:
    name = field.name
    if field.kind in ("category", "date") and isinstance(rule.max_change, str):
        unit = "days" if field.kind == "date" else "places in its `order`"
        raise InputError(f"`{name}` is a {field.kind}, so `max_change` is no percentage", f"count in {unit}")
    if field.kind != "category":
        if rule.order is not None:
            raise InputError(f"`{name}` is no category, so it takes no `order`", "give it `type: category`")
    elif (rule.min, rule.max) != (None, None) or rule.step:
        raise InputError(
            f"`{name}` is a category, so it has no min, max or step",
            "list what it may become under `allowed`, or set its `type`",
        )
    elif not has_order and (rule.change in ("increase", "decrease") or rule.max_change):
        raise InputError(
            f"`{name}` is a category, so without an `order` it has no increase, decrease or max_change",
            "list its labels from low to high under `order`, or what it may become under `allowed`, "
            "or set its `type`",
        )
