"""The set-up commands of every program. Each imports what it needs, so that `--help` is instant."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import typer

from scfe_core.cli.options import AsJson, ConfigFile
from scfe_core.setup import options as option

if TYPE_CHECKING:
    from scfe_core.setup.role import Member

Group = Callable[..., None]
"""A function whose parameters are some options of a command. It is never called."""
FindMember = Callable[[], "Member[Any]"]


def add_init(app: typer.Typer, member: FindMember, summary: str, *groups: Group) -> None:
    def init(folder: option.Folder, **options: Any) -> None:
        from scfe_core.setup import create

        create.init(member(), folder, options)

    app.command(help=summary)(taking(init, groups))


def add_trust(app: typer.Typer, member: FindMember, summary: str, *groups: Group) -> None:
    def trust(config: ConfigFile, card: option.CardFile, **options: Any) -> None:
        from scfe_core.setup import trust

        trust.trust(member(), config, card, options)

    app.command(help=summary)(taking(trust, (*groups, option.trusting)))


def add_check(app: typer.Typer, member: FindMember, summary: str) -> None:
    @app.command(help=summary)
    def check(config: ConfigFile, offline: option.Offline = False, as_json: AsJson = False) -> None:
        from scfe_core.setup.check.config import check_config
        from scfe_core.setup.check.findings import Findings
        from scfe_core.setup.check.node import NodeCheck

        own, findings = member(), Findings()
        settings = check_config(findings, config, own.kind)
        own.check(NodeCheck(findings, own.role, settings, own.peers(settings), is_offline=offline), settings)
        findings.show(as_json=as_json)
        raise typer.Exit(findings.exit_status)


def add_ledger(app: typer.Typer, member: FindMember, summary: str) -> None:
    @app.command(help=summary)
    def ledger(
        config: ConfigFile, ids: option.OnlyIds = None, since: option.Since = None, as_json: AsJson = False
    ) -> None:
        from scfe_core.config.loading import load_config
        from scfe_joint.governance.ledger_listing import show_ledger

        show_ledger(load_config(config, member().kind), ids, since, as_json=as_json)


def taking(command: Any, groups: tuple[Group, ...]) -> Any:
    """Spells out the command's `**options`, since typer reads a command's options from its signature."""
    parameters = [
        parameter.replace(kind=parameter.KEYWORD_ONLY)
        for function in (command, *groups)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.kind != parameter.VAR_KEYWORD
    ]
    command.__signature__ = inspect.Signature(parameters)
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command
