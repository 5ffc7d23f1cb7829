"""The commands that ask about people. Each imports what it needs, so that `--help` is instant."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from scfe_core.cli.console import tell
from scfe_core.cli.options import (
    AsJson,
    ConfigFile,
    Ids,
    IdsFile,
    OfClass,
    OlderModel,
    OptionGroup,
    ReportFile,
    with_options,
)
from scfe_core.errors import InputError
from scfe_core.limits import MAX_IDS_PER_REQUEST
from scfe_core.tables.id_lists import people_named, read_id_table

if TYPE_CHECKING:
    from scfe_core.config.sections.data import DataSource

SOME_FAILED = 4
"""The exit status."""

app = typer.Typer()

Options = dict[str, Any]
Texts = list[str] | None


def _people(
    ids: Ids = None,
    ids_file: IdsFile = None,
    live: Annotated[
        bool, typer.Option("--live", help="Use both parties' present rows, also of new people.")
    ] = False,
    values: Annotated[
        Texts,
        typer.Option(
            "--value", metavar="COL=VALUE", help="A value of yours, for one person. It implies --live."
        ),
    ] = None,
    model: OlderModel = None,
) -> None: ...


def _consenting(
    consent: Annotated[
        Texts, typer.Option(metavar="TOKEN", help="The person's consent token. Repeat it for each --id.")
    ] = None,
    consents: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="A table with `id` and `consent`. Without --id, everyone in it is asked about.",
        ),
    ] = None,
) -> None: ...


def _falling_back(
    fall_back: Annotated[
        bool,
        typer.Option(
            "--fall-back", help="Where Bob lacks a person, or is down, answer from your columns alone."
        ),
    ] = False,
) -> None: ...


def _searching(
    goal: Annotated[
        str | None,
        typer.Option(
            "--goal",
            metavar="GOAL",
            help="+10%..+15%, 200000..250000, ..120, 120.., a class (yes), or its probability (yes:0.3..). "
            "By default, the goal under `decision` in the config.",
        ),
    ] = None,
    k: Annotated[int, typer.Option("-k", help="How many options to look for.")] = 10,
    max_changes: Annotated[
        int | None,
        typer.Option(metavar="N", help="The most changes in one option. By default as in the config."),
    ] = None,
    never: Annotated[Texts, typer.Option(metavar="COL", help="This column may not change.")] = None,
    increase: Annotated[Texts, typer.Option(metavar="COL", help="It may only rise.")] = None,
    decrease: Annotated[Texts, typer.Option(metavar="COL", help="It may only fall.")] = None,
    minima: Annotated[Texts, typer.Option("--min", metavar="COL=VALUE", help="Its least new value.")] = None,
    maxima: Annotated[Texts, typer.Option("--max", metavar="COL=VALUE", help="Its greatest.")] = None,
    allowed: Annotated[
        Texts, typer.Option(metavar="COL=VALUE", help="A value that it may take. Repeat for others.")
    ] = None,
) -> None: ...


def _explaining(
    candidates: Annotated[
        Literal["sparse", "pool"] | None,
        typer.Option(
            help="The person with a few changes, or whole synthetic rows. By default as in the config."
        ),
    ] = None,
    report: ReportFile = None,
) -> None: ...


def _output(
    keep_going: Annotated[
        bool,
        typer.Option(
            "--keep-going", help="Give a line for every ID, and exit with 4 if some have no answer."
        ),
    ] = False,
    as_json: AsJson = False,
    csv: Annotated[Path | None, typer.Option("--csv", metavar="FILE.csv", help="Also write a table.")] = None,
) -> None: ...


def _batch_command(*groups: OptionGroup) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Its `**options` are those that `_batch` reads, and those of the `groups`."""
    return lambda command: app.command()(with_options(_people, *groups, _output)(command))


def _batch(
    config: Path,
    options: Options,
    ask: Callable[..., object],
    show_answer: Callable[[Any], object] | None,
    lines: list[Any] | None = None,
) -> None:
    """Calls `ask` with Alice and the arguments that all her questions share, for some people at a time.

    Whatever ends the batch, what is paid for is written. Without `show_answer`, it is shown as one table.
    The answers are added to any `lines`, and are otherwise kept only if a table needs them.
    """
    from scfe_alice.client import Alice
    from scfe_core.config.loading import load_config
    from scfe_core.config.parties import AliceConfig
    from scfe_joint.report import terminal
    from scfe_joint.report.csv_export import check_csv_path, write_csv
    from scfe_joint.results import Unanswered

    ids_file, csv = options["ids_file"], options["csv"]
    people, consents = _people_and_consents(load_config(config, AliceConfig).data, options)
    is_table = not (show_answer or options["as_json"])
    kept, failures = [] if lines is None else lines, 0

    def take(line: Any) -> None:
        nonlocal failures
        failures += isinstance(line, Unanswered)
        if csv or is_table or lines is not None:
            kept.append(line)
        if options["as_json"]:
            terminal.show_json(line)
        elif show_answer:
            (terminal.show_unanswered if isinstance(line, Unanswered) else show_answer)(line)

    arguments = {
        "consents": consents,
        "model": options["model"],
        "live": options["live"],
        "values": _values(config, options, people),
        "each": take,
        "unanswered": take if options["keep_going"] else None,
    }
    with Alice(config) as alice:
        if csv:
            data = alice.config.data
            check_csv_path(csv, ids_file, options.get("consents"), data.path, data.matched_ids)
        try:
            for start in range(0, len(people), MAX_IDS_PER_REQUEST):
                ask(alice, people[start : start + MAX_IDS_PER_REQUEST], **arguments)
        finally:
            if kept and is_table:
                terminal.show_predictions(kept)
            if kept and csv:
                write_csv(kept, csv)
    if failures:
        tell(f"error: no answer for {failures:,} of the {len(people):,} IDs", "red")
        raise typer.Exit(SOME_FAILED)


def _people_and_consents(data: "DataSource", options: Options) -> tuple[list[str], dict[str, str] | None]:
    ids, ids_file, tokens, file = map(options.get, ("ids", "ids_file", "consent", "consents"))
    pairs = [(person, token) for person, token in read_id_table(file, data, ["consent"])] if file else []
    people = people_named(ids if ids or ids_file else [*dict(pairs)], ids_file, data)
    if tokens and len(tokens) != len(people):
        raise InputError("give one --consent for each --id", "for a batch, use --consents FILE")
    pairs += zip(people, tokens or (), strict=False)
    if len(dict(pairs)) < len(set(pairs)):
        raise InputError("a person is listed with two different tokens", "give each person one")
    return people, dict(pairs) if file or tokens else None


def _values(config: Path, options: Options, people: list[str]) -> dict[str, dict[str, str]] | None:
    from scfe_alice.cli.constraint_options import own_columns, parted

    if not (texts := options["values"]):
        return None
    if len(people) > 1 or not all("=" in text for text in texts):
        raise InputError("--value takes COL=VALUE, and goes with one ID")
    columns = own_columns(config, options["model"])
    return {people[0]: dict(parted("value", text, columns) for text in texts)}


def _search(config: Path, options: Options) -> Options:
    """The arguments that the options of `_searching` give."""
    from scfe_alice.cli.constraint_options import own_columns, parse_constraints

    kinds = ("never", "increase", "decrease", "minima", "maxima", "allowed")
    constraints = parse_constraints(
        **{kind: options[kind] or () for kind in kinds},
        columns=own_columns(config, options["model"]) if options["allowed"] else (),
    )
    return {name: options[name] for name in ("goal", "k", "max_changes")} | {"constraints": constraints}


@_batch_command(_consenting, _falling_back)
def predict(config: ConfigFile, **options: Any) -> None:
    """Give the decision for each person, and the prediction if Bob releases it."""
    from scfe_alice.client import Alice

    _batch(config, options, partial(Alice.predict, fall_back=options["fall_back"]), None)


@_batch_command(_searching, _explaining)
def explain(config: ConfigFile, **options: Any) -> None:
    """Find small changes that would have met a goal.

    The constraints given here concern Alice's columns, and tighten those in her config.
    """
    from scfe_alice.client import Alice
    from scfe_joint.report.terminal import show_explanation
    from scfe_joint.results import Explanation

    search, report = _search(config, options), options["report"]
    if report:
        from scfe_joint.report.html_pages import check_report_path

        check_report_path(report)  # before Bob's budget is spent
    lines, ask = list[Any](), partial(Alice.explain, **search, candidates=options["candidates"])
    try:
        _batch(config, options, ask, show_explanation, lines)
    finally:
        if report and (finished := [own for own in lines if isinstance(own, Explanation)]):
            from scfe_joint.report.explanation_page import write_report

            write_report(finished, report)


@_batch_command(_consenting, _falling_back, _searching)
def notice(
    config: ConfigFile,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder for the files. By default that of --print.")
    ] = None,
    print_to: Annotated[
        Path | None,
        typer.Option(
            "--print", metavar="DIR", help="Also write letters to post. Bob must release the reasons."
        ),
    ] = None,
    **options: Any,
) -> None:
    """Write each person a file with their reasons and options, which only they can open.

    Send them the file. Bob gives them the code, and must never get the file.
    """
    from scfe_alice.client import Alice
    from scfe_joint.notice.terminal import show_issued

    if not (folder := out or print_to):
        raise InputError("name a folder for the notices", "give --out DIR")
    more: Options = {"print_to": print_to, "fall_back": options["fall_back"]}
    _batch(
        config, options, partial(Alice.notice, out=folder, **_search(config, options), **more), show_issued
    )


@app.command()
def attribute(
    config: ConfigFile,
    ids: Ids = None,
    ids_file: IdsFile = None,
    of_class: OfClass = None,
    model: OlderModel = None,
    as_json: AsJson = False,
) -> None:
    """Show how much each column adds to a prediction (Shapley values)."""
    from scfe_alice.client import Alice
    from scfe_joint.report.terminal import show_attribution, show_json

    with Alice(config) as alice:
        alice.attribute(
            people_named(ids, ids_file, alice.config.data),
            of_class=of_class,
            model=model,
            each=show_json if as_json else lambda attribution: show_attribution(attribution, "Bob"),
        )
