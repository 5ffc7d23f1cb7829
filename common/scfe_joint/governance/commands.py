"""Commands that Alice and Bob both have, offline. Each imports what it needs, so that `--help` is instant."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from scfe_core.cli.console import show, show_json
from scfe_core.cli.options import AsJson, ConfigFile, Ids, IdsFile, OlderModel
from scfe_core.tables.id_lists import people_named
from scfe_joint.governance.records_commands import records_app

if TYPE_CHECKING:
    from scfe_core.config.parties import DataPartyConfig


def add_upkeep(app: typer.Typer, role: Literal["alice", "bob"]) -> None:
    def loaded(config: Path) -> "DataPartyConfig":
        from scfe_core.config.loading import load_config
        from scfe_core.config.parties import AliceConfig, BobConfig

        return load_config(config, AliceConfig) if role == "alice" else load_config(config, BobConfig)

    @app.command()
    def erase(config: ConfigFile, ids: Ids = None, ids_file: IdsFile = None, as_json: AsJson = False) -> None:
        """Remove people from this party's records and state folder, for good. The node may keep running."""
        from scfe_joint.governance.erasure import erase

        party = loaded(config)
        done = erase(party, people_named(ids, ids_file, party.data))
        if as_json:
            show_json(done)
            return
        show("Removed", "bold")
        show(f"- Their rows in these models: {', '.join(done.models) or 'none'}")
        show(f"- Stored answers: {done.answers:,}. Codes: {done.codes:,}. Consents: {done.consents:,}")
        show(f"- The ID in ledger entries: {done.ledger_entries:,}. The budgets stay spent")
        if done.unknown:
            warning = (
                f"IDs that were held nowhere: {done.unknown:,}. If that surprises you, check their spelling."
            )
            show(warning, "yellow")
        show("\nNot removed", "bold")
        for line in done.not_removed:
            show(f"- {line}")

    @app.command()
    def access(
        config: ConfigFile,
        id: Annotated[str, typer.Option("--id", metavar="ID", help="The person.")],
        as_json: AsJson = False,
    ) -> None:
        """List all that this party holds about one person, for an access request."""
        from scfe_joint.governance.subject_access import personal_data_of, show_personal_data

        (show_json if as_json else show_personal_data)(personal_data_of(loaded(config), id))

    @app.command()
    def ledger(
        config: ConfigFile,
        ids: Ids = None,
        since: Annotated[
            str | None, typer.Option(metavar="DATE", help="From this day on (UTC), such as 2025-01-31.")
        ] = None,
        as_json: AsJson = False,
    ) -> None:
        """List what was asked, released and refused, oldest first."""
        from scfe_joint.governance.ledger_listing import show_ledger

        show_ledger(loaded(config), ids, since, as_json=as_json)

    @app.command()
    def drift(config: ConfigFile, model: OlderModel = None, as_json: AsJson = False) -> None:
        """Show how far this party's own columns have moved since a model was trained."""
        from scfe_joint.data.drift.stability_index import drift_of, show_drift

        (show_json if as_json else show_drift)(drift_of(loaded(config), model))

    app.add_typer(records_app(loaded), name="records")
