"""What both parties' `review` share. It prints names and counts, and never a cell or an ID."""

import datetime
import hashlib
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from importlib.metadata import version
from pathlib import Path

from scfe_core.cli.console import show, show_table
from scfe_core.config.node_configs import DataPartyConfig
from scfe_core.config.sections.data_and_columns import ColumnRule, rule_for
from scfe_core.config.sections.study_and_policy import Reveal
from scfe_core.setup.init.table_settings import FIXED_IS_STILL_USED
from scfe_core.state.records_database import Records
from scfe_core.tables.loading import LoadedTable
from scfe_core.wire.keys_and_certificates import read_card
from scfe_joint.data.erased_people import ErasedPeople
from scfe_joint.model.storage.registry import stored_models

_LINKED = (
    "The parties share no ID, so where this statement says that the peer learns an ID, it learns which of "
    "its own people that is. It also learns by which key each person matched, and so that the earlier keys "
    "differ. Each row of its table can be one guess at a name, birth date or contact detail for each key."
)
_WIDTH = 100
_BULLET = textwrap.TextWrapper(
    _WIDTH, initial_indent="- ", subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
)


def show_review(
    path: Path,
    config: DataPartyConfig,
    loaded: LoadedTable,
    sections: Mapping[str, Iterable[str]],
    withheld: set[str] | None = None,
) -> None:
    """`sections` are the statements by heading. All are worked out first, so a fault prints nothing."""
    statements = {title: list(lines) for title, lines in sections.items()}

    show(f"Privacy review of {config.role.title()}'s node", "bold")
    show(
        f"Made on {datetime.datetime.now(datetime.UTC):%Y-%m-%d} by scfe {version('scfe')} from "
        f"{path.resolve()}"
    )
    show(f"SHA-256 of that config: {hashlib.sha256(path.read_bytes()).hexdigest()}")
    show("A running node keeps the config that it started with, so restart it after a change.")
    _show_columns(config, loaded, withheld)
    for title, lines in statements.items():
        show(f"\n{title}", "bold")
        for line in lines:
            show(_BULLET.fill(line))
    show(f"\nReviewed by: {'_' * 28}   Date: {'_' * 12}   Signature: {'_' * 24}")


def _show_columns(config: DataPartyConfig, loaded: LoadedTable, withheld: set[str] | None) -> None:
    table = loaded.table
    show("\nColumns used", "bold")
    opted_out = "" if withheld is None else f", of whom {len(withheld):,} have opted out"
    matched_by = quoted_names(config.link.columns if config.link else [config.data.id_name])
    show(f"{config.data.name}: {len(table.ids):,} people{opted_out}. They are matched by {matched_by}.")
    if config.link:
        show(textwrap.fill(_LINKED, _WIDTH))
    rows = [(own.name, own.kind, describe_rule(rule_for(config.columns, own.name))) for own in table.fields]
    show_table(["Column", "Type", "Rule for counterfactuals"], rows)
    for group in config.together:
        show(f"These change as one: {quoted_names(group)}.")
    for own in config.knock_outs:
        show(f"Declined whatever the score, unless `{own.unless}`. The person is told: {own.reason}")
    for name, reason in loaded.left_out.items():
        show(f"Not used: `{name}` {reason}.")
    show(textwrap.fill(FIXED_IS_STILL_USED, _WIDTH))
    show("A column that is added to the table is used from the next `prepare`, unless it is ignored.")


def describe_rule(rule: ColumnRule) -> str:
    parts = [f"change: {rule.change if 'change' in rule.model_fields_set else 'not declared'}"]
    told = rule.model_dump(include={"min", "max", "max_change", "step", "effect"}, exclude_none=True)
    parts += [f"{name}: {setting}" for name, setting in told.items()]
    if rule.computed_by:
        parts.append(f"computed by {rule.computed_by.file.name}")
    if rule.allowed is not None:
        parts.append(f"allowed values: {len(rule.allowed)}")
    if rule.weight != 1:
        parts.append(f"weight: {rule.weight:g}")
    return ", ".join(parts)


def quoted_names(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def trusted_cards(config: DataPartyConfig) -> Iterator[str]:
    for role, peer in config.peers.items():
        if not peer.certificate.exists():
            yield f"No card is trusted for {role} yet."
            continue
        card = read_card(peer.certificate, role)
        place = f" at {address}" if (address := peer.address or card.address) else ""
        yield f"Trusted as {role}{place}, until {card.expires:%Y-%m-%d}: {card.fingerprint}"


def trained_models(config: DataPartyConfig) -> Iterator[str]:
    records = Records.if_in_use(config)
    stored = stored_models(records.state) if records else []
    models = [model for model in stored if model.is_complete]
    for model in models:
        setup = model.setup
        columns = setup.alice if config.role == "alice" else setup.bob
        yield (
            f"{model.id} ({setup.preparation.protection}, {model.manifest.created[:10]}, "
            f"{setup.aligned:,} people) uses "
            f"{quoted_names(own.name for own in columns) or 'no column'}."
        )
    if any(model.setup.preparation.protection == "plain" for model in models):
        yield "Training a plain model has exposed its columns to the peer. A policy cannot undo that."
    yield (
        "Each keeps its columns, whatever the config says now, and Alice can ask for it until `remove` "
        "deletes it."
        if models
        else "None."
    )


def helper_learns(config: DataPartyConfig) -> dict[str, list[str]]:
    sizes = (
        "Sizes and times only: how many people are shared, how wide the model is, and when, for how many "
        "people and what kind of answer Alice asks. It gets no ID, column name, value or result, and stores "
        "nothing."
    )
    return {"What the helper learns": [sizes]} if config.has_helper else {}


def retention_lines(config: DataPartyConfig) -> Iterator[str]:
    days = config.retention_days
    yield "Only their owner can read the files, but they are not encrypted. " + (
        f"Answers are deleted after {days:g} days (`retention_days`)."
        if days
        else "Nothing expires, as `retention_days` is not set."
    )
    yield (
        "`access` lists all that is held about a person, and `erase` removes it, but for their influence on "
        f"trained models. People erased so far: {ErasedPeople(config).count():,}."
    )


def trust_assumption(config: DataPartyConfig) -> str:
    own, peer = ("Alice", "Bob") if config.role == "alice" else ("Bob", "Alice")
    if config.has_helper:
        return (
            "All of the above assumes that each party runs the protocol as written, and that no two pool "
            f"what they see. {peer} and the helper together can recover {own}'s data, so {peer} must not "
            "control the helper."
        )
    return (
        f"All of the above assumes that {peer} runs the protocol as written. With an altered program, {peer} "
        f"could read all of {own}'s inputs unnoticed. No third party is trusted: secrecy rests on lattice "
        "encryption (BFV), oblivious transfer on the curve P-256, AES and SHA-256."
    )


def describe_reveal(level: Reveal, owner: str) -> str:
    """What an explanation shows the other party of the owner's columns."""
    changed = f"which of {owner}'s columns change"
    direction = f"{changed}, and whether a number or date goes up or down"
    return {
        "changed": changed,
        "direction": direction,
        "summary": f"{direction}; and over all of them, the mean, least and greatest new value of each "
        "number or date. Where only one changes a column, that is its new value, which lies near the "
        "person's real one",
        "values": f"{changed}, in which direction, and each new value, category labels included, with "
        "their mean, least and greatest. A new value lies near the person's real one",
    }[level]
