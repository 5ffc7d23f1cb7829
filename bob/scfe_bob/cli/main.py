"""The `scfe-bob` command. Each command imports what it needs, so that `--help` is instant."""

import json
from typing import Annotated

import typer

from scfe_core.cli.console import new_app, run, serving, show, show_json, tell
from scfe_core.cli.options import AsJson, ConfigFile, Ids, IdsFile
from scfe_core.errors import InputError
from scfe_core.setup import init_options as option
from scfe_core.setup.commands import add_setup_commands
from scfe_core.tables.id_lists import people_named
from scfe_joint.governance.offline_commands import add_governance_commands
from scfe_sites.site.cli import app as site

app = new_app(
    "Bob's node. He holds other columns about the same people, and answers under his own policy.",
    {
        "Set up": "init trust check",
        "Answers": "serve consent code",
        "Sign-off and people's rights": "review ledger drift access erase remove records",
        "Many sites with the same columns": "site",
    },
)
add_setup_commands(app, "scfe_bob.setup.policy_defaults:BOB", (option.listening, *option.DATA_PARTY))


@app.command()
def serve(config: ConfigFile) -> None:
    """Answer Alice's requests until stopped."""
    from scfe_bob.server import Bob
    from scfe_core.config.loading import load_config
    from scfe_core.config.node_configs import BobConfig

    with serving():
        Bob(load_config(config, BobConfig)).serve()


@app.command()
def consent(
    config: ConfigFile,
    ids: Ids = None,
    ids_file: IdsFile = None,
    withdraw: Annotated[bool, typer.Option("--withdraw", help="End these people's unused tokens.")] = False,
    as_json: AsJson = False,
) -> None:
    """Record that a person consents to one answer, and print their token and their code.

    Give both to the person, by your own login or letter. They hand Alice the token, and never the code.
    """
    from scfe_bob.consent.token_store import issue_consents, withdraw_consents
    from scfe_core.config.loading import load_config
    from scfe_core.config.node_configs import BobConfig

    loaded = load_config(config, BobConfig)
    people = people_named(ids, ids_file, loaded.data)
    if withdraw:
        count = withdraw_consents(loaded, people)
        show(json.dumps({"withdrawn": count}) if as_json else f"Tokens withdrawn: {count:,}.")
        return
    for own in issue_consents(loaded, people):
        if as_json:
            show_json(own)
        else:
            show(f"{own.id}\n  Token, to hand to Alice: {own.consent}")
            show(f"  Valid until: {own.expires:%Y-%m-%d %H:%M} UTC\n  Code, to keep secret: {own.code}")
            if own.link:
                show(f"  Link, to keep secret: {own.link}")


@app.command()
def code(
    config: ConfigFile,
    ids: Ids = None,
    ids_file: IdsFile = None,
    request: Annotated[
        str | None,
        typer.Option("--request", metavar="REQUEST", help="For the model report of this `inspect`."),
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Make a new code, for later notices.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print, offline, the code that opens a person's notices, or a model report.

    Hand it to the person or the validator by your own login or letter. With it, Alice could read your values.
    """
    from scfe_bob.consent.notice_access_codes import hand_out, hand_out_report_code
    from scfe_core.config.loading import load_config
    from scfe_core.config.node_configs import BobConfig

    loaded = load_config(config, BobConfig)
    if request is not None:
        if ids or ids_file or replace:
            raise InputError("--request goes with none of --id, --ids-file and --replace")
        given = hand_out_report_code(loaded, request)
        show(json.dumps({"request": request, "code": given}) if as_json else given)
        return
    for own in hand_out(loaded, people_named(ids, ids_file, loaded.data), replace=replace):
        if as_json:
            show_json(own)
        else:
            show(f"{own.code}  {own.id}")
    if replace:
        tell("Notices that were written before now still open with the old code, and only with that.")


@app.command()
def remove(
    config: ConfigFile,
    models: Annotated[list[str], typer.Argument(metavar="MODEL...", help="As `review` names them.")],
) -> None:
    """Delete Bob's half of models for good, with their rows. Alice can then no longer use them."""
    from scfe_core.config.loading import load_config
    from scfe_core.config.node_configs import BobConfig
    from scfe_core.state.ledger import Entry, Ledger
    from scfe_core.state.records_database import Records
    from scfe_joint.model.storage.registry import named_model

    records = Records.of(load_config(config, BobConfig))
    with records.models_lock():
        for model in [named_model(records.state, name) for name in dict.fromkeys(models)]:
            Ledger(records).append([Entry(peer="nobody", action="remove", model=model.id)])
            model.remove()
    tell(f"Removed {', '.join(models)}.")


@app.command()
def review(config: ConfigFile) -> None:
    """Print, offline, what a privacy officer signs: the columns used, who learns what, and the limits."""
    from scfe_bob.setup.privacy_statement import review

    review(config)


add_governance_commands(app, "bob")
app.add_typer(site, name="site")


def main() -> None:
    run(app, "scfe-bob")
