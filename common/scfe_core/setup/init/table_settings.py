"""The `data`, `columns` and `relations` sections of a new config, proposed from the table itself."""

import os
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from scfe_core.cli.console import tell
from scfe_core.config.sections.data_and_columns import ColumnRule, DataSource, Discover
from scfe_core.errors import InputError
from scfe_core.setup.init.config_writer import Commented, example
from scfe_core.setup.init.file_options import declared_rules, hinting_at_options, settings_from
from scfe_core.setup.init.link_settings import propose_link
from scfe_core.structure.detection.categorical_codes import codes_as_categories
from scfe_core.structure.detection.outcome_leakage import without_leaks
from scfe_core.structure.schema_fitting import Discoveries, fit_structure
from scfe_core.tables.column_encoding import fit_column
from scfe_core.tables.id_lists import read_id_list
from scfe_core.tables.loading import LoadedTable, load_table
from scfe_core.tables.parsing.protected_columns import is_advised
from scfe_core.tables.table import Field, Table
from scfe_core.text_normalisation import fold
from scfe_core.type_aliases import Floats

_MANY_RARE = 5
_EXAMPLES = {
    "separator": ";",
    "decimal": ",",
    "encoding": "cp1252",
    "missing": ["-999"],
    "date_format": "%d/%m/%Y",
    "id_case": "lower",
}
_COLUMNS_NOTE = (
    "Rules for your columns. A column that is not listed is used with its inferred type.",
    "A NOTICE ADVISES ONLY ON COLUMNS THAT SET `change`, as in   debt: {type: number, change: decrease}",
    "The peer learns which columns may change. The other rules stay private.",
    "  type: number | integer | category | date | ignore      change: increase | decrease | any | never",
    "  min, max, or allowed: [a, b] bound a new value         weight: 2 makes a change count double",
    "  step: 100 and max_change: 20% shape it                 order: [low, high] ranks a category",
    "  codes: [-9] are states, not quantities                 step: 0 or codes: [] undoes what was found",
    "  allow_blanks: true and allow_new_labels: true accept values that no training row has",
)
FIXED_IS_STILL_USED = (
    "A column such as sex, race or religion is left out of the model unless it is listed under `columns`. "
    "Once listed, it is in the model and may be a notice's reason, even with `change: never`. To leave it "
    "out, give it `type: ignore`; Alice can still report by a column of hers, with `validate --by COL`."
)
HOW_TO_DECLARE = (
    "To get advice, choose the few columns that a person can really change, and give each "
    "`change: increase`, `decrease` or `any` under `columns`."
)
_RELATIONS_NOTE = "Relations among your columns, which advice and synthetic rows keep."
_FOUND_RELATIONS_NOTE = (
    _RELATIONS_NOTE + " These were found in the rows.",
    "`a ~ b` allows only the pairs of values that people have. `prepare` looks for relations too,",
    'so to drop one, move it to   discover: {skip: ["a <= b"]}',
)


def propose(folder: Path, options: Mapping[str, Any]) -> tuple[dict[str, Any], str, Table | None]:
    """The sections, a summary of what was found, and any outcome. `options` are those of `init`, by name."""
    source = _source(options)
    declared = declared_rules(options)
    with hinting_at_options():
        link, columns_to_link, on_linking = propose_link(source, options)
        declared |= dict.fromkeys(columns_to_link, ColumnRule(type="ignore"))
        loaded = without_leaks(load_table(source, declared), declared)
    if source.matched_ids:
        read_id_list(source.matched_ids, source)
    for warning in loaded.warnings:
        tell(f"warning: {warning}", "yellow")
    table, labelled = codes_as_categories(loaded.table, declared, (), may_find=True)
    found = fit_structure(table, {}, (), Discover())[1]
    columns = _columns(replace(loaded, table=table), declared, found, labelled)
    relations = example(["total = a + b"], _RELATIONS_NOTE)
    if found.relations:
        relations = Commented(list(map(Commented, found.relations)), above=_FOUND_RELATIONS_NOTE)
    sections = {"data": _data(source, folder), "columns": Commented(columns, above=_COLUMNS_NOTE)}
    changeable = [name for name, rule in declared.items() if is_advised(name, rule)]
    summary = on_linking + _summary(table, found, labelled, changeable)
    return sections | {"relations": relations} | link, summary, loaded.target


def _source(options: Mapping[str, Any]) -> DataSource:
    ids = options["id_name"]
    given = {**options, "path": options["data"], "id": ids[0] if len(ids) == 1 else ids}
    if (given["path"] is None) == (given.get("url") is None):
        raise InputError("give either --data FILE, or --url with --table or --query")
    # A shell leaves the tilde in --data=~/a.csv, and ~a.csv is a file.
    for name in ("path", "matched_ids", "password_file"):
        given[name] = given.get(name) and Path(os.path.expanduser(given[name])).absolute()  # noqa: PTH111
    return settings_from(given, DataSource)


def _data(source: DataSource, folder: Path) -> dict[str, Any]:
    given = source.model_dump(exclude_defaults=True)
    given = {name: given[name] for name in ("path", "url", "id", "target", *given) if name in given}
    given |= {name: _seen_from(folder, path) for name, path in given.items() if isinstance(path, Path)}
    return given | {
        name: Commented(own, is_example=True) for name, own in _EXAMPLES.items() if name not in given
    }


def _seen_from(folder: Path, file: Path) -> Path:
    """A file inside the folder moves with it. A link to the latest export stays a link."""
    folder, file = folder.resolve(), file.parent.resolve() / file.name
    is_inside = file.is_relative_to(folder) and not str(file.relative_to(folder)).startswith("~")
    return file.relative_to(folder) if is_inside else file


def _columns(
    loaded: LoadedTable, declared: Mapping[str, ColumnRule], found: Discoveries, labelled: Collection[str]
) -> dict[str, Commented]:
    changes = {fold(name): rule.change for name, rule in declared.items() if rule.is_declared}
    rules = {}
    for field, cells in zip(loaded.table.fields, loaded.table.values.T, strict=True):
        rule: dict[str, Any] = {"type": field.kind}
        notes = ["its numbers look like codes"] if field.name in labelled else []
        if fold(field.name) in changes:
            rule["change"] = changes[fold(field.name)]
        if step := found.steps.get(field.name):
            rule["step"] = _short(step)
            notes.append("step found in the rows")
        if codes := found.codes.get(field.name):
            rule["codes"] = list(map(_short, codes))
            notes.append("codes found in the rows")
        if _has_many_rare_labels(field, cells):
            rule["allow_new_labels"] = True
            notes.append("many of its labels are rare")
        rules[field.name] = Commented(rule, "; ".join(notes))
    for field in loaded.target.fields if loaded.target else ():
        rules[field.name] = Commented({"type": field.kind}, "the outcome")
    for name, reason in loaded.left_out.items():
        rules[name] = Commented(
            {"type": "ignore"}, "" if fold(name) in map(fold, declared) else f"it {reason}"
        )
    return rules


def _has_many_rare_labels(field: Field, cells: Floats) -> bool:
    """New people will then often bring a label that nobody has had yet."""
    return bool(field.labels) and len(field.labels) - len(fit_column(field, cells).categories) >= _MANY_RARE


def _short(number: float) -> float:
    return int(number) if number.is_integer() else number


def _summary(table: Table, found: Discoveries, labelled: Collection[str], changeable: list[str]) -> str:
    lines = [f"Read {len(table.ids):,} rows. Columns in use: {len(table.fields)}."]
    if labelled:
        lines.append(f"Found numbers that name categories in {', '.join(f'`{name}`' for name in labelled)}.")
    lines += [f"Found {sentence}." for sentence in found.sentences()]
    if changeable:
        return "\n".join([*lines, f"Notices may advise on {', '.join(f'`{name}`' for name in changeable)}."])
    nothing = "No column is declared as one that may change, so notices will give no advice on your columns."
    return "\n".join([*lines, nothing, f"{HOW_TO_DECLARE} `init --may COL=decrease` writes that for you."])
