"""The `scfe-alice` command. Each command imports what it needs, so that `--help` is instant."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scfe_alice.cli import query_commands
from scfe_core.cli.console import new_app, run, serving, show, show_json, tell
from scfe_core.cli.options import AsJson, ConfigFile, OlderModel, ReportFile
from scfe_core.errors import InputError
from scfe_core.setup import init_options as option
from scfe_core.setup.commands import add_setup_commands
from scfe_joint.governance.offline_commands import add_governance_commands
from scfe_sites.coordinator.cli import app as sites

if TYPE_CHECKING:
    from scfe_alice.client import Alice

app = new_app(
    "Alice's node. She holds some columns and the outcome, and asks for models and explanations.",
    {
        "Set up": "init trust check",
        "Models": "link prepare refresh models promote remove synthetic",
        "Answers": "predict notice explain attribute serve",
        "Sign-off and people's rights": "validate inspect drift review ledger access erase records",
        "Many sites with the same columns": "sites",
    },
)


def _outcome(
    target: Annotated[str, typer.Option(metavar="COL", help="The column with the outcome.")],
    decision: Annotated[
        str | None,
        typer.Option(metavar="GOAL", help="What a prediction must meet, such as repaid:0.75.. or ..150."),
    ] = None,
    met: Annotated[str, typer.Option(metavar="TEXT", help="Your word for meeting it.")] = "Approved",
    unmet: Annotated[str, typer.Option(metavar="TEXT", help="Your word for missing it.")] = "Declined",
) -> None: ...


add_setup_commands(app, "scfe_alice.setup.study_defaults:ALICE", (_outcome, *option.DATA_PARTY))
app.add_typer(query_commands.app)
add_governance_commands(app, "alice")


def _alice(config: Path) -> "Alice":
    from scfe_alice.client import Alice

    return Alice(config)


@app.command()
def link(config: ConfigFile, as_json: AsJson = False) -> None:
    """Count the people whom both parties hold, by key. It trains nothing, and costs one of `max_prepares`."""
    from scfe_alice.training.count_matches import show_linked

    with _alice(config) as alice:
        (show_json if as_json else show_linked)(alice.link())


@app.command()
def prepare(
    config: ConfigFile,
    fresh: Annotated[bool, typer.Option("--fresh", help="Begin a new model, and keep no step.")] = False,
    no_promote: Annotated[
        bool, typer.Option("--no-promote", help="Leave the current model as it is.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Align the tables, train the model and make synthetic rows."""
    from scfe_joint.report.terminal import show_prepared

    with _alice(config) as alice:
        prepared = alice.prepare(fresh=fresh, promote=not no_promote)
    (show_json if as_json else show_prepared)(prepared)
    if no_promote and prepared.beats_guess is not False:  # else the warning has said how
        tell(
            "To make it the current model: "
            f"{shlex.join(['scfe-alice', 'promote', str(config), prepared.model])}"
        )


@app.command()
def refresh(
    config: ConfigFile,
    model: OlderModel = None,
    accept_shift: Annotated[
        bool,
        typer.Option(
            "--accept-shift", help="Take a column of Alice's that is newly blank or in other units."
        ),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Read and align both tables again, and keep the model."""
    with _alice(config) as alice:
        done = alice.refresh(model=model, accept_shift=accept_shift)
    if as_json:
        show_json(done)
    else:
        show(f"Model {done.model} covers {done.aligned:,} people: {done.added:,} new, {done.removed:,} gone.")


_By = Annotated[
    str | None, typer.Option(metavar="COL", help="Also by this column of yours, in the model or not.")
]
_Against = Annotated[
    str | None, typer.Option(metavar="COL", help="Also beside the score in this column of yours.")
]
_Newer = Annotated[
    bool, typer.Option("--newer", help="On people who are new since training, or whose outcome is new.")
]
_Purpose = Annotated[str | None, typer.Option(metavar="TEXT", help="What the model is for, for the report.")]


@app.command()
def validate(
    config: ConfigFile,
    by: _By = None,
    against: _Against = None,
    newer: _Newer = False,
    model: OlderModel = None,
    as_json: AsJson = False,
    report: ReportFile = None,
    purpose: _Purpose = None,
) -> None:
    """Measure whether Bob's data helps, and how fair the model is. The report is a model card."""
    from scfe_alice.validation.summary_text import show_validation
    from scfe_joint.report.html_pages import check_report_path

    if report:
        check_report_path(report)  # before Bob's budget is spent
    with _alice(config) as alice:
        done = alice.validate(by=by, against=against, newer=newer, model=model)
    (show_json if as_json else show_validation)(done)
    if report:
        from scfe_alice.model_report.model_card import write_card
        from scfe_alice.model_report.model_description import describe

        write_card(done, describe(alice.config, done.model, purpose), report)


@app.command()
def inspect(
    config: ConfigFile,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the report.")],
    by: _By = None,
    against: _Against = None,
    newer: _Newer = False,
    model: OlderModel = None,
    as_json: AsJson = False,
    purpose: _Purpose = None,
) -> None:
    """Write a sealed model report for a validator: figures, effect curves and sample letters."""
    with _alice(config) as alice:
        issued = alice.inspect(out, by=by, against=against, newer=newer, purpose=purpose, model=model)
    if as_json:
        show_json(issued)
        return
    show(f"Wrote {out}, in request {issued.request}. Give it to the validator, who opens it with")
    show(f"  scfe open {shlex.quote(str(out))} --code {issued.code or 'CODE'} --report card.html")
    if not issued.code:
        show(f"Bob gives them the code, from\n  scfe-bob code bob.yaml --request {issued.request}")


@app.command()
def synthetic(
    config: ConfigFile,
    out: Annotated[Path, typer.Option(metavar="FILE.csv", help="Where to write the table.")],
    model: OlderModel = None,
) -> None:
    """Export the synthetic rows with both parties' columns, if Bob allows it."""
    with _alice(config) as alice:
        show(f"Wrote {alice.synthetic(out, model=model):,} synthetic rows to {out}.")


@app.command()
def serve(
    config: ConfigFile,
    listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="By default as in the config, or 127.0.0.1:7080.")
    ] = None,
) -> None:
    """Answer over HTTP until stopped. It needs scfe[serve]."""
    from scfe_alice.service.server import serve

    with serving():
        serve(config, listen)


@app.command()
def models(config: ConfigFile, as_json: AsJson = False) -> None:
    """List the stored models, oldest first, and say which is current."""
    from scfe_joint.report.terminal import show_models

    with _alice(config) as alice:
        stored = alice.models()
    if as_json:
        for own in stored:
            show_json(own)
    else:
        show_models(stored)


@app.command()
def promote(
    config: ConfigFile,
    model: Annotated[str | None, typer.Argument(metavar="MODEL", help="As `models` names it.")] = None,
    back: Annotated[bool, typer.Option("--back", help="Go back to the one that was current before.")] = False,
) -> None:
    """Make a model the current one. A running service takes it up with its next request."""
    if back == bool(model):
        raise InputError("give either a MODEL or --back")
    with _alice(config) as alice:
        show(f"Model {alice.promote(model).model} is now the current one.")


@app.command()
def remove(
    config: ConfigFile,
    models: Annotated[
        list[str] | None, typer.Argument(metavar="[MODEL]...", help="As `models` names them.")
    ] = None,
    old: Annotated[bool, typer.Option("--old", help="All that were begun before the current one.")] = False,
    here: Annotated[bool, typer.Option("--here", help="Leave Bob's halves, and do not dial him.")] = False,
) -> None:
    """Delete models for good, with their rows, here and at Bob."""
    from scfe_alice.training.model_summaries import older_than_current

    if old == bool(models):
        raise InputError("give either some MODEL or --old")
    with _alice(config) as alice:
        if models := models or older_than_current(alice.config):
            alice.remove(models, at_bob=not here)
    where = "here" if here else "here and at Bob"
    show(f"Removed {where}: {', '.join(models)}." if models else "No model is older than the current one.")


@app.command()
def review(config: ConfigFile) -> None:
    """Print, offline, what a privacy officer signs: the columns used, who learns what, and what is kept."""
    from scfe_alice.setup.privacy_statement import review

    review(config)


app.add_typer(sites, name="sites")


def main() -> None:
    run(app, "scfe-alice")
