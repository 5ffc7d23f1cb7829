"""A data party's own table, read and checked against its config."""

import hashlib
import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from scfe_core.config.formula_parser import parse
from scfe_core.config.node_configs import DataPartyConfig
from scfe_core.config.sections.data_and_columns import ColumnRule, DataSource
from scfe_core.errors import InputError
from scfe_core.structure.detection.categorical_codes import codes_as_categories
from scfe_core.structure.detection.outcome_leakage import without_leaks
from scfe_core.structure.relations.model_score_columns import (
    check_stored_models,
    computed_relations,
    read_model_file,
)
from scfe_core.structure.schema_fitting import fit_structure
from scfe_core.tables.column_encoding import Schema
from scfe_core.tables.id_lists import read_id_list
from scfe_core.tables.loading import LoadedTable, load_known, load_table, read_people
from scfe_core.tables.table import Table
from scfe_core.tables.text_grid import RowError
from scfe_core.text_normalisation import fold
from scfe_joint.data.erased_people import ErasedPeople
from scfe_joint.data.inference_row_reader import RowReader
from scfe_joint.data.live_table import LiveTable
from scfe_joint.data.missing_and_unseen_values import with_missing_and_unseen
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.model.storage.table_change_detection import read_when_written
from scfe_joint.search.constraints.column_rules import Rules

_COMPARED_ROWS = 500

log = logging.getLogger(__name__)


def read_own_table(config: DataPartyConfig) -> LoadedTable:
    """The table to train on. Any fault in it is an error."""
    loaded = _read_table(config)
    computed_relations(loaded.table, config.columns)
    return loaded


def _read_table(config: DataPartyConfig) -> LoadedTable:
    """It needs no file of an existing model, since a trained model has its own copy."""
    data, erased = config.data, ErasedPeople(config).snapshot()
    loaded = read_when_written(
        data, lambda: load_table(data, config.columns, without=erased, needed=config.knock_out_columns)
    )
    fields = loaded.table.fields
    _check_query_only_selects(data, loaded.table, lambda ids: load_known(data.whole, fields, people=ids))
    loaded = with_found_categories(config, loaded)
    for warning in loaded.warnings:
        log.warning("%s", warning)
    Rules.of(config, loaded.table, is_strict=True)
    return loaded


def read_for_refresh(config: DataPartyConfig, model: Model) -> tuple[Table, dict[str, str]]:
    """Everyone whom the table holds, read as for a live answer, and by ID why some rows must not be used."""
    reader = RowReader(model, config.data)
    rows = reader.read(without=ErasedPeople(config).snapshot())
    unreadable = reader.causes(rows)
    _check_query_only_selects(
        config.data, rows.table.without(unreadable), lambda ids: LiveTable(config).read(model, ids).table
    )
    Rules.of(config, rows.table, is_strict=False)
    check_stored_models(model.schema, rows.table.without(unreadable))
    return rows.table, unreadable


def read_own_ids(config: DataPartyConfig) -> tuple[str, ...]:
    """For a node that starts. A fault in the config or the whole table is raised; one in a row is logged."""
    try:
        return _read_table(config).table.ids
    except RowError as error:
        log.warning("%s. `prepare` will refuse this table, but the other people can be answered", error)
        return read_people(config.data, only_ids=True)[1]


def _check_query_only_selects(
    source: DataSource, selected: Table, look_up: Callable[[Sequence[str]], Table]
) -> None:
    """Live answers read the table, so a query that works a column out would make them wrong."""
    if not (source.table and source.query and selected.ids):
        return
    sample = selected.take(range(0, len(selected.ids), len(selected.ids) // _COMPARED_ROWS + 1))
    found = look_up(sample.ids).coded_as(sample.fields)
    expected = sample.values[[sample.row_of[person] for person in found.ids]]
    is_same = np.isclose(found.values, expected, equal_nan=True).all(axis=0)
    if not (found.ids and is_same.all()):
        column = f"`{sample.names[is_same.argmin()]}`" if found.ids else "the IDs"
        raise InputError(
            f"`data.query` and `data.table` differ in {column}",
            "let the query only choose rows; work columns out in a view, and name that as the `table`",
        )


def with_found_categories(config: DataPartyConfig, loaded: LoadedTable) -> LoadedTable:
    """The table as training takes it: codes are read as labels, and leaking columns are left out."""
    table, found = codes_as_categories(
        loaded.table, config.columns, config.relations, may_find=config.discover.categories
    )
    warnings = (
        f"`{name}` is read as a category, as its numbers look like codes; give it a `type` under `columns`, "
        "either `category` or `integer`"
        for name in found
    )
    loaded = replace(loaded, table=table, warnings=(*loaded.warnings, *warnings))
    named = [
        name
        for names in (
            *config.together,
            config.knock_out_columns,
            *(parse(own).names for own in config.relations),
        )
        for name in names
    ]
    return without_leaks(loaded, config.columns, config.data.favourable, named)


def fit_own_schema(config: DataPartyConfig, training: Table, everyone: Table | None = None) -> Schema:
    """`everyone` is the whole table. What is found in the rows goes to this party's log alone."""
    computed = computed_relations(everyone or training, config.columns)
    schema, found = fit_structure(
        training, config.columns, config.relations, config.discover, computed, everyone
    )
    for sentence in found.sentences():
        log.info(
            "%s's rows show %s. Advice and synthetic rows will keep to them (see `discover`).",
            config.role.title(),
            sentence,
        )
    for name in found.mistyped:
        log.warning(
            "`%s` has a few cells far from all the others; they set neither steps nor distances", name
        )
    for text, share in found.broken.items():
        log.warning("%.0f%% of the rows break the relation `%s`; it is kept all the same", 100 * share, text)
    return Schema.of(
        with_missing_and_unseen(schema, _with_knock_outs(config), everyone or training), schema.relations
    )


def _with_knock_outs(config: DataPartyConfig) -> dict[str, ColumnRule]:
    """The columns' rules, with the blanks and labels expected that a knock-out is there to decline. A
    lender's past customers seldom have them, and they must get a decision and not an error."""
    rules = {fold(name): rule for name, rule in config.columns.items()}
    for name, comparison, _ in (own.condition for own in config.knock_outs):
        key = "allow_blanks" if comparison == "is known" else "allow_new_labels"
        if comparison in ("is known", "in", "not in"):
            rules[fold(name)] = rules.get(fold(name), ColumnRule()).model_copy(update={key: True})
    return rules


def training_settings(config: DataPartyConfig) -> list[str]:
    """The settings that shape a model, as texts. Changing any other needs no new `prepare`."""
    keys = {"step", "codes", "allow_blanks", "allow_new_labels"}
    rules = {
        fold(name): rule.model_dump(include=keys, exclude_defaults=True)
        for name, rule in _with_knock_outs(config).items()
    }
    settings = config.model_dump(include={"relations", "discover"}, exclude_defaults=True)
    lines = [json.dumps(item) for item in (*rules.items(), *settings.items()) if item[1]]
    for name, rule in config.columns.items():
        if (source := rule.computed_by) and rule.type != "ignore":
            content = hashlib.sha256(read_model_file(source)).hexdigest()
            lines.append(json.dumps([name, source.inputs, content]))
    return sorted(lines)


def read_matched_ids(config: DataPartyConfig) -> list[str] | None:
    data = config.data
    return list(map(data.canonical_id, read_id_list(data.matched_ids, data))) if data.matched_ids else None
