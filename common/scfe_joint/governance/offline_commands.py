"""Commands that Alice and Bob both have, offline. Each imports what it needs, so that `--help` is instant."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from scfe_core.cli.console import new_group, show_json, tell
from scfe_core.cli.options import AsJson, ConfigFile, Ids, IdsFile, OlderModel
from scfe_core.tables.id_lists import people_named

if TYPE_CHECKING:
    from scfe_core.config.node_configs import DataPartyConfig


def add_governance_commands(app: typer.Typer, role: Literal["alice", "bob"]) -> None:
    def loaded(config: Path) -> "DataPartyConfig":
        from scfe_core.config.loading import load_config
        from scfe_core.config.node_configs import AliceConfig, BobConfig

        return load_config(config, AliceConfig) if role == "alice" else load_config(config, BobConfig)

    @app.command()
    def erase(config: ConfigFile, ids: Ids = None, ids_file: IdsFile = None, as_json: AsJson = False) -> None:
        """Remove people from this party's records and state folder, for good. The node may keep running."""
        from scfe_joint.governance.erasure import erase, show_erasure

        party = loaded(config)
        (show_json if as_json else show_erasure)(erase(party, people_named(ids, ids_file, party.data)))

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

    records = new_group("Look after the database that holds the ledger, the codes and the erasures.")
    app.add_typer(records, name="records")

    @records.command()
    def move(config: ConfigFile) -> None:
        """Move the records from the state folder to the PostgreSQL database that `records.url` names.

        Stop the node first. If this command is cut off, run it again.
        """
        from scfe_core.state.ledger import Ledger
        from scfe_core.state.move_and_restore import move_to_server

        entries = Ledger(move_to_server(loaded(config))).count()
        tell(f"The records are in PostgreSQL, with {entries:,} ledger entries. Back it up with the folder.")

    @records.command()
    def accept(config: ConfigFile) -> None:
        """Run this after restoring a backup. It accepts older records, and voids all consent tokens."""
        from scfe_core.state.move_and_restore import accept_restored

        lost, voided = accept_restored(loaded(config))
        if lost:
            tell(f"The records lack the last {lost:,} writes, so later charges are forgotten.")
        if voided:
            tell(f"Consent tokens voided, since they may have been used after the backup: {voided:,}.")
        tell("Accepted. Repeat every `erase`, `promote` and `code --replace` made since that backup.")
