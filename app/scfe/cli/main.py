"""The `scfe` command. Each command imports what it needs, so that `--help` is instant."""

import shlex
import tempfile
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from scfe.cli import open_and_viewer_commands
from scfe_core.cli.console import new_app, run, show, tell
from scfe_core.cli.options import AsJson, ReportFile, with_options
from scfe_core.config.model_families import ModelKind
from scfe_core.errors import InputError
from scfe_core.setup import init_options as option

app = new_app(
    "Secure counterfactual explanations. These commands try the system on one machine; "
    "scfe-alice, scfe-bob and scfe-helper run the real nodes.",
    {
        "Try it": "demo rehearse",
        "Measure a rehearsal": "evaluate audit",
        "For the person": "open viewer",
    },
)

_ABOUT_A_COPY = "The error below is about the demo's copy of your table, whose lines are not yours. "
_TRY_AGAIN = "Change the config beside it and run this again, or fix your table and use another --dir."
_KEEP_THE_COPY = "To keep it, with a config that you can change, add --dir DIR."
_GOAL_FORMS = "+10%.., ..120, 200000..250000, a class (yes), or its probability (yes:0.3..)."

RehearsalFolder = Annotated[Path, typer.Argument(metavar="DIR", help="A rehearsal with a prepared model.")]
NoHelper = Annotated[
    bool, typer.Option("--no-helper", help="Alice and Bob compute alone, which takes longer.")
]


def _node_commands(folder: Path, hers: str, options: str = "") -> list[str]:
    def typed(role: str, command: str) -> str:
        return "  " + shlex.join([f"scfe-{role}", command, str(folder / f"{role}.yaml")])

    servers = [role for role in ("helper", "bob") if (folder / f"{role}.yaml").exists()]
    return [*(typed(role, "serve") for role in servers), typed("alice", hers) + options]


@app.command()
@with_options(option.column_rules, option.file_format)
def demo(
    dataset: Annotated[
        Literal["diabetes", "housing"] | None,
        typer.Option(help="A known table. The default needs no network."),
    ] = None,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Your own table instead.")] = None,
    target: Annotated[str | None, typer.Option(metavar="COL", help="Its outcome column.")] = None,
    bob: Annotated[str | None, typer.Option(metavar="COL,COL", help="The columns that Bob gets.")] = None,
    id: Annotated[
        str | None, typer.Option(metavar="COL", help="Its ID column. By default, the row, counting from 0.")
    ] = None,
    goal: Annotated[
        str | None,
        typer.Option("--goal", metavar="GOAL", help=f"{_GOAL_FORMS} By default, the demo assumes one."),
    ] = None,
    person: Annotated[
        str | None, typer.Option(metavar="ID", help="Whom to explain. By default, one who falls short.")
    ] = None,
    model: Annotated[
        ModelKind | None,
        typer.Option(help="The most accurate (the default), an additive scorecard, or the paper's Split-NN."),
    ] = None,
    no_helper: NoHelper = False,
    folder: Annotated[
        Path | None, typer.Option("--dir", metavar="DIR", help="Keep the rehearsal here.")
    ] = None,
    sites: Annotated[
        int | None, typer.Option(metavar="N", help="Split the rows among N sites, instead of the columns.")
    ] = None,
    epsilon: Annotated[
        float | None, typer.Option(metavar="E", help="The sites' total privacy budget.")
    ] = None,
    as_json: AsJson = False,
    report: ReportFile = None,
    **options: Any,
) -> None:
    """Split one table between two parties, and run everything up to one explanation and notice."""
    from scfe_core.config.sections.data_and_columns import FileFormat
    from scfe_core.setup.init.file_options import declared_rules, settings_from

    file_format, declared = settings_from(options, FileFormat), declared_rules(options)
    if not csv and (options["types"] or file_format.model_fields_set):
        raise InputError("the options that say how to read a table go with --csv")
    if sites is not None:
        from scfe_sites.demo import run_sites_demo

        if dataset or bob or id or report or declared:
            raise InputError("--dataset, --bob, --id, --type, --may and --report do not go with --sites")
        if goal or person or model or no_helper:
            raise InputError("--goal, --person, --model and --no-helper do not go with --sites")
        run_sites_demo(
            sites=sites,
            csv=csv,
            file_format=file_format,
            target=target,
            epsilon=epsilon,
            folder=folder,
            as_json=as_json,
        )
        return
    if epsilon is not None:
        raise InputError("--epsilon goes with --sites")
    if csv and (dataset or not target or not bob):
        raise InputError("--csv needs --target and --bob, and does not go with --dataset")
    from scfe.demo.demo_rehearsal import Choices, load_dataset
    from scfe.demo.run import run_demo
    from scfe_joint.report.explanation_page import write_report
    from scfe_joint.report.html_pages import check_report_path

    if report:
        check_report_path(report)
    choices = Choices(id, goal, person, model, no_helper, folder, declared)
    chosen = load_dataset(csv or dataset, file_format, target, bob, choices)
    with tempfile.TemporaryDirectory(prefix="scfe-demo-") as scratch:
        try:
            explanation = run_demo(chosen, folder or Path(scratch), choices, as_json=as_json)
        except InputError as error:
            if csv and error.table:
                tell(_ABOUT_A_COPY + (_TRY_AGAIN if folder else _KEEP_THE_COPY))
            raise
    if report:
        write_report([explanation], report)
    if folder:
        typed = shlex.quote(str(folder))
        tell(f"The rehearsal is in {folder}. Next: scfe evaluate {typed}")
        tell("To ask more, run each of these in a terminal of its own:")
        question = shlex.join(["--id", explanation.id, "--goal", explanation.goal])
        for line in _node_commands(folder, "explain", f" {question}"):
            tell(line)
    else:
        tell("To keep the configs and the model, add --dir DIR.")


@app.command()
@with_options(option.file_format)
def rehearse(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write the configs and keys.")],
    alice: Annotated[Path, typer.Option(metavar="FILE", help="Alice's table.")],
    bob: Annotated[Path, typer.Option(metavar="FILE", help="Bob's table.")],
    id: Annotated[str, typer.Option(metavar="COL", help="The ID column of both.")],
    target: Annotated[str, typer.Option(metavar="COL", help="Alice's outcome column.")],
    no_helper: NoHelper = False,
    **options: Any,
) -> None:
    """Write configs and keys with which all the nodes run on this machine. Starts nothing.

    The options that say how to read a table hold for both. Where the two differ, edit their configs.
    """
    from scfe.rehearsal import Rehearsal
    from scfe_core.config.loading import load_config
    from scfe_core.config.node_configs import AliceConfig, BobConfig
    from scfe_core.config.sections.data_and_columns import FileFormat
    from scfe_core.setup.init.file_options import settings_from
    from scfe_joint.data.own_table import read_own_table

    both = {"data": settings_from(options, FileFormat).model_dump(exclude_unset=True)}
    rehearsal = Rehearsal.create(
        folder, alice, bob, id=id, target=target, alice_settings=both, bob_settings=both, helper=not no_helper
    )
    for kind in (AliceConfig, BobConfig):
        try:
            read_own_table(load_config(rehearsal.config(kind.role), kind))
        except InputError:
            tell(f"The rehearsal is written, but needs a fix in its table or in {folder / kind.role}.yaml:")
            raise
    show(f"The rehearsal is in {folder}. Run each of these in a terminal of its own:")
    for line in _node_commands(folder, "prepare"):
        show(line)


@app.command()
def evaluate(
    folder: RehearsalFolder,
    goal: Annotated[
        str | None,
        typer.Option("--goal", metavar="GOAL", help=f"{_GOAL_FORMS} With it, the model is also retrained."),
    ] = None,
    as_json: AsJson = False,
    report: ReportFile = None,
) -> None:
    """Measure a prepared rehearsal's synthetic data, model and counterfactuals."""
    from scfe.evaluation.run import run_evaluation

    run_evaluation(folder, as_json=as_json, report=report, goal=goal)


@app.command()
def audit(
    folder: RehearsalFolder,
    policy: Annotated[
        str | None,
        typer.Option(
            metavar="default|CONFIG",
            help="Attack under the default policy, or under that of a real config of Bob's.",
        ),
    ] = None,
    as_json: AsJson = False,
    report: ReportFile = None,
) -> None:
    """Measure what a curious party learns in a prepared rehearsal, also if it chooses its inputs."""
    from scfe_sites.audit.run import is_site_rehearsal, run_site_audit

    if not is_site_rehearsal(folder):
        from scfe.auditing.run import run_audit

        run_audit(folder, as_json=as_json, report=report, policy=policy)
    elif report or policy:
        raise InputError(
            "--report and --policy do not go with a rehearsal of sites", "to keep the figures, use --json"
        )
    else:
        run_site_audit(folder, as_json)


app.add_typer(open_and_viewer_commands.app)


def main() -> None:
    run(app, "scfe")
