"""Alice's side of `link`, which counts the people whom both parties hold, and stores nothing."""

from scfe_alice.connection import Connect
from scfe_core.cli.console import show, show_table
from scfe_core.config.node_configs import AliceConfig
from scfe_joint.data.linkage.identifiers import FieldQuality
from scfe_joint.jobs.alignment import Matching, count_links, read_inputs
from scfe_joint.protocol.messages import LinkRequest
from scfe_joint.result_types import Result


class Linked(Result):
    matched: int
    by_key: dict[str, int]
    """The matches of each key, in the order in which they were tried."""
    rows: int
    """In Alice's table. This and the rest stay with her."""
    ambiguous: dict[str, int]
    """By key, her rows that share it with another."""
    fields: dict[str, FieldQuality]


def link(config: AliceConfig, connect: Connect) -> Linked:
    own = read_inputs(config, config.max_peer_rows)
    with connect(LinkRequest()) as party:
        party.peer.send(Matching.of(own))
        links = count_links(party, own)
    return Linked(
        matched=len(links.ids),
        by_key=links.by_key,
        rows=len(own.table.ids),
        ambiguous=links.ambiguous,
        fields=own.identifiers.quality if own.identifiers else {},
    )


def show_linked(done: Linked) -> None:
    show(f"Bob holds {done.matched:,} of your {done.rows:,} people ({done.matched / done.rows:.1%}).")
    if done.fields:
        keys = [(key, f"{count:,}", f"{done.ambiguous[key]:,}") for key, count in done.by_key.items()]
        show_table(["Key", "Matches", "Your rows that share it"], keys)
        cells = [(field, *(f"{count:,}" for _, count in own)) for field, own in done.fields.items()]
        show_table(["Your field", "Blank", "Unreadable", "Ambiguous"], cells)
