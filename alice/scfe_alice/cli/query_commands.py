"""The commands that ask about people. Each imports what it needs, so that `--help` is instant."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from scfe_core.cli.console import show_json
from scfe_core.cli.options import (
    AsJson,
    ConfigFile,
    Ids,
    IdsFile,
    OfClass,
    OlderModel,
    ReportFile,
    with_options,
)
from scfe_core.errors import InputError
from scfe_core.tables.id_lists import people_named

app = typer.Typer()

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


def _consent(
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
    fall_back: Annotated[
        bool,
        typer.Option(
            "--fall-back", help="Where Bob lacks a person, or is down, answer from your columns alone."
        ),
    ] = False,
) -> None: ...


def _search(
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
    min: Annotated[Texts, typer.Option(metavar="COL=VALUE", help="Its least new value.")] = None,
    max: Annotated[Texts, typer.Option(metavar="COL=VALUE", help="Its greatest.")] = None,
    allowed: Annotated[
        Texts, typer.Option(metavar="COL=VALUE", help="A value that it may take. Repeat for others.")
    ] = None,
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


@app.command()
@with_options(_people, _consent, _output)
def predict(config: ConfigFile, **options: Any) -> None:
    """Give the decision for each person, and the prediction if Bob releases it."""
    from scfe_alice.cli.query_runner import run_query_command

    run_query_command("predict", config, options)


@app.command()
@with_options(_people, _search, _output)
def explain(
    config: ConfigFile,
    candidates: Annotated[
        Literal["sparse", "pool"] | None,
        typer.Option(
            help="The person with a few changes, or whole synthetic rows. By default as in the config."
        ),
    ] = None,
    report: ReportFile = None,
    **options: Any,
) -> None:
    """Find small changes that would have met a goal.

    The constraints given here concern Alice's columns, and tighten those in her config.
    """
    from scfe_alice.cli.query_runner import run_query_command

    run_query_command("explain", config, options | {"candidates": candidates, "report": report})


@app.command()
@with_options(_people, _consent, _search, _output)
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
    from scfe_alice.cli.query_runner import run_query_command

    if not (out or print_to):
        raise InputError("name a folder for the notices", "give --out DIR")
    run_query_command("notice", config, options | {"out": out or print_to, "print_to": print_to})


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
    from scfe_joint.report.terminal import show_attribution

    with Alice(config) as alice:
        alice.attribute(
            people_named(ids, ids_file, alice.config.data),
            of_class=of_class,
            model=model,
            each=show_json if as_json else lambda attribution: show_attribution(attribution, "Bob"),
        )
