"""Checks a data party's table against its config. A job stops at the first fault; this goes on."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from scfe_core.config.node_configs import DataPartyConfig
from scfe_core.config.sections.data_and_columns import ColumnRule, DataSource, rule_for
from scfe_core.errors import InputError
from scfe_core.limits import MIN_TRAINING_ROWS
from scfe_core.setup.check.config import is_set
from scfe_core.setup.check.findings import Findings
from scfe_core.setup.init.table_settings import FIXED_IS_STILL_USED, HOW_TO_DECLARE
from scfe_core.structure.knock_outs import KnockOuts
from scfe_core.structure.relations.model_score_columns import computed_relations
from scfe_core.structure.relations.relation_checks import bind
from scfe_core.structure.schema_fitting import fit_structure
from scfe_core.tables.column_encoding import Schema
from scfe_core.tables.loading import LoadedTable, load_table
from scfe_core.tables.parsing.column_types import ColumnParser
from scfe_core.tables.parsing.protected_columns import is_advised, is_protected
from scfe_core.tables.readers.file_or_database import read_source
from scfe_core.tables.table import Table
from scfe_core.text_normalisation import fold
from scfe_joint.data.own_table import read_matched_ids, with_found_categories
from scfe_joint.jobs.alignment import read_identifiers
from scfe_joint.search.candidates.changeable_columns import derived_from
from scfe_joint.search.constraints.column_rules import Rules
from scfe_joint.training.train_model_and_generator import split_rows

_IGNORED = ColumnRule(type="ignore")


def check_data(findings: Findings, config: DataPartyConfig) -> LoadedTable | None:
    """The table, without any column that cannot be read."""
    with findings.catching("device"):
        if config.device == "cuda":
            from scfe_core.torch_setup import torch_device

            torch_device(config.device)
    if not is_set(findings, "data", config, "data"):
        return None
    with findings.catching("data"):
        try:
            loaded = load_table(config.data, config.columns, needed=config.knock_out_columns)
            loaded = with_found_categories(config, loaded)
        except InputError as error:
            findings.problem("data", error)
            rules = _without_faulty_columns(findings, config.data, config.columns)
            loaded = load_table(config.data, rules, needed=config.knock_out_columns)
            loaded = with_found_categories(config, loaded)
        else:
            _describe(findings, config, loaded)
            _check_advice(findings, config, loaded.table)
        for warning in loaded.warnings:
            findings.add("warning", "data", warning)
        _check_rules(findings, config, loaded.table)
        with findings.catching("link"):
            if identifiers := read_identifiers(config):
                findings.add("ok", "link", identifiers.describe_quality())
        with findings.catching("data"):
            Schema.fit(loaded.table)
        if len(split_rows(usable_rows(loaded), 0)[0]) < MIN_TRAINING_ROWS:
            raise InputError(
                f"only {usable_rows(loaded):,} rows can be trained on",
                f"training needs {MIN_TRAINING_ROWS}, beside the fifth that is held out",
            )
        return loaded
    return None


def usable_rows(loaded: LoadedTable) -> int:
    """At Alice, those with an outcome."""
    return int((~np.isnan(loaded.target.values)).sum()) if loaded.target else len(loaded.table.ids)


def check_matched_ids(findings: Findings, config: DataPartyConfig, held: set[str] | None) -> None:
    if not hasattr(config, "data"):
        return
    with findings.catching("matched IDs"):
        if (matched := read_matched_ids(config)) is None:
            return
        lacking = [at for at, person in enumerate(matched, 1) if held is not None and person not in held]
        if lacking:
            raise InputError(
                f"the table lacks {len(lacking):,} of them; the first is entry {lacking[0]:,} of the list",
                "list only people whom both tables hold, spelt as in the table",
            )
        if not matched:
            raise InputError(f"{config.data.matched_ids} lists nobody")
        findings.add("ok", "matched IDs", f"{len(set(matched)):,} listed; the peer must give the same list")


def _describe(findings: Findings, config: DataPartyConfig, loaded: LoadedTable) -> None:
    table = loaded.table
    with_outcome = f", {usable_rows(loaded):,} with an outcome" if loaded.target else ""
    findings.add("ok", "data", f"{len(table.ids):,} rows{with_outcome}; columns in use: {len(table.fields)}")
    if named := [f"`{own.name}`" for own in table.fields if is_protected(own.name, own.labels)]:
        findings.add("ok", "data", f"in the model: {', '.join(named)}. {FIXED_IS_STILL_USED}")
    listed = set(map(fold, config.columns))
    if unlisted := [f"`{name}`" for name in table.names if fold(name) not in listed]:
        findings.add(
            "warning",
            "data",
            f"in use, but not listed under `columns`: {', '.join(unlisted)}",
            "a peer learns their names; to leave one out, give it `type: ignore`",
        )


def _check_advice(findings: Findings, config: DataPartyConfig, table: Table) -> None:
    """Lists the columns on which notices advise, and names each declared one on which they cannot."""
    rules = [rule_for(config.columns, name) for name in table.names]
    advised = {at for at, rule in enumerate(rules) if is_advised(table.names[at], rule)}
    for at, rule in enumerate(rules):
        if rule.is_declared and at not in advised:
            text = f"`{table.names[at]}` may rise in `explain`, but no notice advises a person to be older"
            findings.add("ok", "advice", text)
    relations = []
    if advised:
        with suppress(InputError):  # `_check_rules` reports it
            computed = computed_relations(table, config.columns)
            schema = fit_structure(table, config.columns, config.relations, config.discover, computed)[0]
            relations = bind(schema.relations, schema.columns)
    moved = derived_from(advised.difference(own.derived for own in relations), relations)
    for relation in relations:
        if relation.derived in advised - moved:
            advised.remove(relation.derived)
            findings.add(
                "warning",
                "advice",
                f"no notice can advise on `{table.names[relation.derived]}`, since it follows from columns "
                f"that may not change: {relation.text}",
                "give `change` to those of them that a person can change",
            )
    if named := [f"`{table.names[at]}`" for at in sorted(advised)]:
        findings.add("ok", "advice", f"notices may advise on {', '.join(named)}")
    elif table.names:
        findings.add("ok", "advice", f"notices advise on none of these columns. {HOW_TO_DECLARE}")


def _without_faulty_columns(
    findings: Findings, source: DataSource, rules: Mapping[str, ColumnRule]
) -> dict[str, ColumnRule]:
    """Notes each rule for a column that is not there, and each column that cannot be read."""
    grid = read_source(source)
    parser, rule_at = ColumnParser(grid), {}
    for name, rule in rules.items():
        with findings.catching("data"):
            rule_at[grid.find(name, "`columns` has a rule for")] = rule
    for at, name in enumerate(grid.names):
        kind = rule_at.get(at, ColumnRule()).type
        if kind == "ignore" or fold(name) in map(
            fold, (source.id_name, *source.id_columns, source.target or "")
        ):
            continue
        try:
            parser.read_as(grid.cells(at), kind) if kind else parser.infer(grid.cells(at), most_codes=0)
        except InputError as error:
            findings.problem("data", error)
            rule_at[at] = _IGNORED
    return {grid.names[at]: rule for at, rule in rule_at.items()}


def _check_rules(findings: Findings, config: DataPartyConfig, table: Table) -> None:
    nothing = config.model_copy(update={"columns": {}, "together": (), "relations": (), "knock_outs": ()})
    alone: list[dict[str, object]] = [{"columns": {name: rule}} for name, rule in config.columns.items()]
    alone += [{key: (own,)} for key in ("together", "relations") for own in getattr(config, key)]
    for setting in alone:
        with findings.catching("rules"):
            Rules.of(nothing.model_copy(update=setting), table, is_strict=True)
    for own in config.knock_outs:
        with findings.catching("knock-outs"):
            count = KnockOuts([own], table.fields, is_strict=True).failed(table.values).sum()
            text = f"`{own.unless}` declines {count:,} of {len(table.ids):,} rows"
            findings.add("ok" if 0 < count < len(table.ids) / 2 else "warning", "knock-outs", text)
    for name, rule in config.columns.items():
        with findings.catching("existing model"):
            for relation in computed_relations(table, {name: rule}):
                findings.add("ok", "existing model", f"it gives the table's values: {relation.text}")
