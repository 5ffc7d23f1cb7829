"""`scfe-bob site`: a site's commands. Each imports what it needs, so that `--help` is instant."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scfe_core.cli.console import new_group, serving, show, show_table
from scfe_core.cli.options import AsJson, ConfigFile, OfClass, OlderModel
from scfe_core.setup import init_options as option
from scfe_core.setup.commands import add_setup_commands
from scfe_sites.results.terminal import show_report

if TYPE_CHECKING:
    from scfe_core.config.sections.data_and_columns import DataSource
    from scfe_sites.config import SiteConfig

app = new_group("Be one of several sites that hold the same columns about different people.")

OtherTable = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Another table, laid out like the config's.")
]


def _load(path: Path) -> "SiteConfig":
    from scfe_core.config.loading import load_config
    from scfe_sites.config import SiteConfig

    return load_config(path, SiteConfig)


def _source(config: "SiteConfig", table: Path | None) -> "DataSource":
    return config.data.model_copy(update={"path": table or config.data.path})


def _table(
    data: Annotated[Path, typer.Option(metavar="FILE", help="This site's table: CSV, .xlsx or Parquet.")],
    id_name: Annotated[str, typer.Option("--id", metavar="COL", help="The column that names each person.")],
    schema: Annotated[Path, typer.Option(metavar="FILE", help="The agreed public schema.")],
) -> None: ...


add_setup_commands(app, "scfe_sites.site.setup:SITE", [_table, option.listening])


@app.command()
def serve(config: ConfigFile) -> None:
    """Take part in the coordinator's runs, within this site's policy, until stopped."""
    settings = _load(config)

    from scfe_sites.site.server import Site

    server = Site(settings).server()
    with serving():
        server.serve_forever()


@app.command()
def explain(
    config: ConfigFile,
    ids: Annotated[
        list[str] | None,
        typer.Option("--id", metavar="ID", help="A person. May be repeated. By default, everyone."),
    ] = None,
    of_class: OfClass = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also draw a .png, .svg or .pdf file.")
    ] = None,
    table: OtherTable = None,
    model: OlderModel = None,
    as_json: AsJson = False,
) -> None:
    """Show how much each column mattered to the model's answer, offline."""
    from scfe_sites.data.table_reader import read_people
    from scfe_sites.results.federated_model import load_release
    from scfe_sites.site import attribution_output
    from scfe_sites.site.attributions import attribute, choose

    settings = _load(config)
    release = load_release(settings.state, model)
    source = _source(settings, table)
    result = attribute(release, choose(read_people(source, release.schema), ids or (), source))
    places = result.places(of_class)
    if plot:
        attribution_output.save_plot(result, places, plot)
    if as_json:
        attribution_output.print_json(result, places)
    elif ids:
        attribution_output.show_each(result, places)
    else:
        attribution_output.show_overall(result, places)


@app.command()
def evaluate(
    config: ConfigFile, table: OtherTable = None, model: OlderModel = None, as_json: AsJson = False
) -> None:
    """Score the model, its attributions and its rules on this site's rows, offline."""
    from scfe_sites.data.table_reader import read_rows
    from scfe_sites.results.federated_model import load_release
    from scfe_sites.results.json_report import describe

    settings = _load(config)
    release = load_release(settings.state, model)
    show_report(describe(release, read_rows(_source(settings, table), release.schema)), as_json)


@app.command()
def rules(config: ConfigFile, model: OlderModel = None, as_json: AsJson = False) -> None:
    """Print the merged rules, offline."""
    from scfe_sites.results.federated_model import load_release
    from scfe_sites.results.json_report import describe

    show_report(describe(load_release(_load(config).state, model)), as_json)


@app.command()
def budget(config: ConfigFile, as_json: AsJson = False) -> None:
    """Show the epsilon that this site has spent, by run and in all."""
    from scfe_sites.site.privacy_budget import Account

    settings = _load(config)
    account, policy = Account(settings.state, settings.policy), settings.policy
    runs = {model: account.spent(model) for model in account.runs}
    if as_json:
        limits = {"max_epsilon": policy.max_epsilon, "delta": policy.delta}
        print(json.dumps({"epsilon_spent": account.spent(), **limits, "runs": runs}))
        return
    lines = [*runs.items(), ("all runs", account.spent())]
    show_table(["Run", "Epsilon"], ([run, "unlimited" if e is None else f"{e:.3g}"] for run, e in lines))
    show(f"The policy allows {policy.max_epsilon:g} at delta {policy.delta:g}.")
