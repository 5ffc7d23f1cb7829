"""`scfe-alice sites`: the coordinator's commands. Each imports what it needs, so that `--help` is instant."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scfe_core.cli.console import new_group, show, show_table, tell
from scfe_core.cli.options import AsJson, ConfigFile, OlderModel
from scfe_core.errors import PeerError
from scfe_core.setup import init_options as option
from scfe_core.setup.commands import add_setup_commands
from scfe_sites.results.terminal import show_report

if TYPE_CHECKING:
    from scfe_sites.config import CoordinatorConfig

app = new_group("Coordinate sites that hold the same columns about different people.")


def _load(path: Path) -> "CoordinatorConfig":
    from scfe_core.config.loading import load_config
    from scfe_sites.config import CoordinatorConfig

    return load_config(path, CoordinatorConfig)


def _schema(
    schema: Annotated[Path | None, typer.Option(metavar="FILE", help="The agreed public schema.")] = None,
    sample: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Or a table from which to draft one.")
    ] = None,
    target: Annotated[str | None, typer.Option(metavar="COL", help="The sample's outcome column.")] = None,
    names: option.Names = None,
) -> None: ...


def _naming(
    name: Annotated[
        str | None, typer.Option(help="What to call the site. By default, the file's name.")
    ] = None,
) -> None: ...


add_setup_commands(app, "scfe_sites.coordinator.setup:COORDINATOR", [_schema], [_naming])


@app.command()
def train(
    config: ConfigFile,
    epsilon: Annotated[
        float | None, typer.Option(metavar="E", help="Each site's total. By default as in the config.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Train the model, its explainer and its rules with the sites, and deliver them."""
    from scfe_sites.config import checked_epsilon

    settings = _load(config)
    if epsilon is not None:
        plan = settings.plan.model_copy(update={"epsilon": checked_epsilon(epsilon)})
        settings = settings.model_copy(update={"plan": plan})

    from scfe_sites.coordinator.training import run_federation

    report = run_federation(settings)
    show_report(report, as_json)
    if not as_json:
        rows = (
            [site["name"], site["rows"] or "", site["rounds_missed"], "yes" if site["delivered"] else "no"]
            for site in report["sites"]
        )
        count = "Rows (noisy)" if settings.plan.epsilon else "Rows"
        show()
        show_table(["Site", count, "Rounds missed", "Has the model"], rows)


@app.command()
def deliver(config: ConfigFile, model: OlderModel = None) -> None:
    """Send a trained model to the sites again. This costs no epsilon."""
    from scfe_sites.coordinator import send_model_to_sites
    from scfe_sites.results.federated_model import load_release

    settings = _load(config)
    release = load_release(settings.state, model)
    if missing := [
        name for name, has_it in send_model_to_sites.deliver(settings, release).items() if not has_it
    ]:
        raise PeerError(", ".join(missing), f"did not take model {release.summary.id}")
    tell(f"Every site has model {release.summary.id}.")


@app.command()
def rules(config: ConfigFile, model: OlderModel = None, as_json: AsJson = False) -> None:
    """Print the merged rules, offline."""
    from scfe_sites.results.federated_model import load_release
    from scfe_sites.results.json_report import describe

    show_report(describe(load_release(_load(config).state, model)), as_json)
