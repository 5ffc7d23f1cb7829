"""The set-up commands of every program. Each imports what it needs, so that `--help` is instant."""

from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any

import typer

from scfe_core.cli.options import AsJson, ConfigFile, OptionGroup, with_options


def add_setup_commands(
    app: typer.Typer,
    role: str,
    init_options: Sequence[OptionGroup],
    trust_options: Sequence[OptionGroup] = (),
) -> None:
    """Adds `init`, `trust` and `check`. `role` names the program's `RoleSetup`, as `MODULE:NAME`."""

    @app.command()
    @with_options(*init_options)
    def init(
        folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="Where to put the three files.")],
        **options: Any,
    ) -> None:
        """Make this party's key, its card (a self-signed certificate) and its config."""
        from scfe_core.setup.create_party import init

        init(resolve_name(role), folder, options)

    @app.command()
    @with_options(*trust_options)
    def trust(
        config: ConfigFile,
        card: Annotated[Path, typer.Argument(metavar="CARD", help="The card that a peer has sent.")],
        fingerprint: Annotated[
            str | None, typer.Option(metavar="HEX", help="Refuse the card unless it has this fingerprint.")
        ] = None,
        replace: Annotated[bool, typer.Option("--replace", help="Drop that peer's earlier card.")] = False,
        **options: Any,
    ) -> None:
        """Trust a peer's card, and show its fingerprint."""
        from scfe_core.setup.trust_peer_certificate import trust

        trust(resolve_name(role), config, card, options, fingerprint, replace=replace)

    @app.command()
    def check(
        config: ConfigFile,
        offline: Annotated[bool, typer.Option("--offline", help="Skip what needs the network.")] = False,
        as_json: AsJson = False,
    ) -> None:
        """Report every problem with this party's config, data and cards, and with its peers."""
        findings = resolve_name(role).check(config, is_offline=offline)
        findings.show(as_json=as_json)
        raise typer.Exit(findings.exit_status)
