"""Turns the options of `predict`, `notice` and `explain` into a `Request`, and prints its answers."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import typer

from scfe_alice.client import Alice
from scfe_alice.query.request_arguments import Action, Request
from scfe_core.cli.console import show_json, tell
from scfe_core.config.node_configs import AliceConfig
from scfe_core.config.sections.data_and_columns import DataSource
from scfe_core.errors import InputError
from scfe_core.limits import MAX_IDS_PER_REQUEST
from scfe_core.state.records_database import Records
from scfe_core.tables.id_lists import people_named, read_id_table
from scfe_core.text_normalisation import fold
from scfe_joint.model.storage.registry import open_model
from scfe_joint.notice.terminal import show_issued
from scfe_joint.report.csv_export import check_csv_path, write_csv
from scfe_joint.report.explanation_page import write_report
from scfe_joint.report.html_pages import check_report_path
from scfe_joint.report.terminal import show_explanation, show_predictions, show_unanswered
from scfe_joint.result_types import Explanation, Unanswered

_SOME_FAILED = 4
"""The exit status."""
_SHOW: dict[Action, Callable[[Any], object]] = {"explain": show_explanation, "notice": show_issued}
"""Predictions are shown together, as one table."""
_REQUEST_FIELDS = ("model", "live", "fall_back", "goal", "k", "max_changes", "candidates", "out", "print_to")
Options = Mapping[str, Any]


def run_query_command(action: Action, config: Path, options: Options) -> None:
    """Asks about some people at a time. Whatever ends the batch, what is paid for is written."""
    csv, report = options["csv"], options.get("report")
    is_table, lines, failures = action not in _SHOW and not options["as_json"], list[Any](), 0

    def take(line: Any) -> None:
        nonlocal failures
        failures += isinstance(line, Unanswered)
        if csv or report or is_table:
            lines.append(line)
        if options["as_json"]:
            show_json(line)
        elif not is_table:
            (show_unanswered if isinstance(line, Unanswered) else _SHOW[action])(line)

    with Alice(config) as alice:
        request, data = _request(action, alice.config, options), alice.config.data
        request = replace(request, each=take, unanswered=take if options["keep_going"] else None)
        if csv:  # the paths are checked before Bob's budget is spent
            check_csv_path(csv, options["ids_file"], options.get("consents"), data.path, data.matched_ids)
        if report:
            check_report_path(report)
        try:
            for start in range(0, len(request.ids), MAX_IDS_PER_REQUEST):
                alice.answer(replace(request, ids=request.ids[start : start + MAX_IDS_PER_REQUEST]))
        finally:
            if lines and is_table:
                show_predictions(lines)
            if lines and csv:
                write_csv(lines, csv)
            if report and (explanations := [own for own in lines if isinstance(own, Explanation)]):
                write_report(explanations, report)
    if failures:
        tell(f"error: no answer for {failures:,} of the {len(request.ids):,} IDs", "red")
        raise typer.Exit(_SOME_FAILED)


def _request(action: Action, config: AliceConfig, options: Options) -> Request:
    people, consents = _people_and_consents(config.data, options)
    fields, texts = {name: options[name] for name in _REQUEST_FIELDS if name in options}, options["values"]
    if texts and len(people) > 1:
        raise InputError("--value takes COL=VALUE, and goes with one ID")
    columns = own_columns(config, options["model"]) if texts or options.get("allowed") else []
    values = {people[0]: dict(_split_pair("value", text, columns) for text in texts)} if texts else None
    constraints = parse_constraints(options, columns)
    return Request(action, people, consents=consents, values=values, constraints=constraints, **fields)


def _people_and_consents(data: DataSource, options: Options) -> tuple[list[str], dict[str, str] | None]:
    ids, ids_file, tokens, file = map(options.get, ("ids", "ids_file", "consent", "consents"))
    pairs = [(person, token) for person, token in read_id_table(file, data, ["consent"])] if file else []
    people = people_named(ids if ids or ids_file else [*dict(pairs)], ids_file, data)
    if tokens and len(tokens) != len(people):
        raise InputError("give one --consent for each --id", "for a batch, use --consents FILE")
    pairs += zip(people, tokens or (), strict=False)
    if len(dict(pairs)) < len(set(pairs)):
        raise InputError("a person is listed with two different tokens", "give each person one")
    return people, dict(pairs) if file or tokens else None


def parse_constraints(options: Options, columns: Sequence[str]) -> dict[str, dict[str, Any]]:
    """In the form of `columns` in a config. The names in `columns` tell where to split a pair."""
    rules: dict[str, dict[str, Any]] = defaultdict(dict)
    for change in ("increase", "decrease", "never"):
        for name in options.get(change) or ():
            rules[name]["change"] = change if rules[name].get("change", change) == change else "never"
    for key in ("min", "max", "allowed"):
        for pair in options.get(key) or ():
            name, value = _split_pair(key, pair, columns)
            if key == "allowed":
                rules[name].setdefault(key, []).append(value)
            elif rules[name].setdefault(key, value) != value:
                raise InputError(f"--{key} is given twice for `{name}`")
    return rules


def own_columns(config: AliceConfig, model: str | None) -> list[str]:
    return [column.name for column in open_model(Records.of(config), model).schema.columns]


def _split_pair(key: str, pair: str, columns: Sequence[str]) -> tuple[str, str]:
    """A name may hold `=`, as in debt>=90d, and so may a label, as in <=50K, but no number or date."""
    readings = [(pair[:at], pair[at + 1 :]) for at, sign in enumerate(pair) if sign == "="]
    if not readings:
        raise InputError(f"--{key} takes COLUMN=VALUE, not `{pair}`")
    if key in ("min", "max"):
        return readings[-1]
    known = set(map(fold, columns))
    return next((reading for reading in readings if fold(reading[0]) in known), readings[0])
