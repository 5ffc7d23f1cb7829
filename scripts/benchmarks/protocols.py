"""One training step and one top 10, between three processes over loopback TLS, with the real helper."""

import multiprocessing
import secrets
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from scfe import Rehearsal
from scfe_core.config.loading import load_config
from scfe_core.config.node_configs import AliceConfig, BobConfig, DataPartyConfig
from scfe_core.processes.launch import running
from scfe_core.state.folder import StateFolder
from scfe_core.wire.job_connections import Session
from scfe_core.wire.server import Server
from scfe_core.wire.tls import Connection, Endpoint, contact
from scfe_joint.families.deep.secret_shared_split_net import SealedNet
from scfe_joint.families.deep.shares.network_layout import Layout
from scfe_joint.model.predictor_interfaces import Examples
from scfe_joint.model.shares.output_heads import Head
from scfe_joint.model.shares.sgd_schedule import Schedule
from scfe_joint.protocol.control_messages import Finished
from scfe_joint.protocol.job_context import Party
from scfe_joint.search.shares.pool_finalists import Sieve
from scfe_mpc.dealer.engine_with_dealer import SharedEngine
from scfe_mpc.engine_interface import Owner
from scfe_mpc.pseudorandom_stream import Stream
from scfe_mpc.ranking.mpyc_relay import Workers
from scfe_mpc.ranking.sort_keys import own_key
from scripts.benchmarks.harness import report

_STEPS, _LOSSES, _PAPER_LOSSES, _K = 100, 20_640, 1_000, 10


def _train(party: Party) -> None:
    head = Head(kind="value", sees=1)
    layout = Layout(
        alice_width=13, bob_width=1, columns=9, hidden=(32, 16), heads=(head,), label_owner="alice"
    )
    values = np.random.default_rng(0).uniform(-2, 2, (4096, 14))
    labels = values[:, -1:].__getitem__ if party.side == "alice" else None
    examples = Examples(values[:, layout.inputs_of(party.side)], np.asarray, labels)
    schedule = Schedule(steps=_STEPS, batch_size=512, peak_rate=0.1, decay=0)
    secrets = {party.side: Stream(party.state.key("initial weights"))}
    net = SealedNet(layout, party.engine, party.side)
    net.fit(examples, schedule, Stream.public(0, ""), secrets, lambda _: None)


def _rank(party: Party, count: int, as_in_paper: bool) -> None:
    hers, his = np.random.default_rng(0).integers(0, 2**18, (2, count)) / 2**16
    keys = own_key(hers if party.side == "alice" else his, np.ones(count, bool))
    sieve = Sieve(candidates=count, k=_K, keeps_all=as_in_paper)
    finalists = sieve.run(party.engine, keys, party.engine.constant(np.arange(count)))
    if (
        party.open_winners(finalists, _K, as_in_paper=as_in_paper)
        != np.argsort(hers + his, kind="stable")[:_K].tolist()
    ):
        raise SystemExit("the ranking differs from a sort")


def _measure(party: Party, work: Callable[[], None], name: str, repeats: int, per: int = 1) -> float:
    links, times = party.session.links, []
    before = party.peer.rounds, party.peer.bytes_moved, links["helper"].bytes_moved
    for _ in range(repeats):
        started = time.monotonic()
        work()
        times.append((time.monotonic() - started) / per)
    after = party.peer.rounds, party.peer.bytes_moved, links["helper"].bytes_moved
    rounds, with_peer, with_helper = np.subtract(after, before) / repeats / per
    if party.side == "bob" and name:
        moved = f"{with_peer / 1e6:.1f} MB Alice-Bob, {with_helper / 1e6:.1f} MB helper-Bob"
        report(name, f"{statistics.median(times):.3f} s", f"{rounds:,.0f} rounds", moved)
    return statistics.median(times)


def _play(side: Owner, config: DataPartyConfig, peer: Connection, session_id: bytes) -> None:
    with Session(config.timeout) as session, Workers().warm() as workers:
        link = session.add(peer.card.role, peer.socket)
        helper = session.add(
            "helper", Endpoint.of(config).dial(contact(config, "helper"), session_id, 20).socket
        )
        engine = SharedEngine.between(link, helper)
        party = Party(side, config, StateFolder(config.state, side), session, engine, workers)
        _measure(party, lambda: _train(party), "One training step, 14-32-16-1, batch 512", 3, _STEPS)
        _measure(party, lambda: _rank(party, _LOSSES, False), "", 1)
        ours = _measure(party, lambda: _rank(party, _LOSSES, False), f"Top 10 of {_LOSSES:,}", 9)
        papers = _measure(
            party, lambda: _rank(party, _PAPER_LOSSES, True), f"Protocol 1 on {_PAPER_LOSSES:,}", 1
        )
        if side == "bob":
            report(
                "Against Protocol 1, scaled", f"{papers * _LOSSES / _PAPER_LOSSES / ours:,.0f} times faster"
            )
        helper.send(Finished())


def _bob(file: Path) -> None:
    config = load_config(file, BobConfig)

    def attend(connection: Connection) -> None:
        try:
            _play("bob", config, connection, connection.session_id)
        finally:
            server.stop()

    server = Server(config.listen, Endpoint.of(config), ("alice",), attend)
    server.serve_forever()


def run(rehearsal: Rehearsal) -> None:
    config, session_id = load_config(rehearsal.config("alice"), AliceConfig), secrets.token_bytes(16)
    bob = multiprocessing.get_context("spawn").Process(
        target=_bob, args=(rehearsal.config("bob"),), daemon=True
    )
    with running([node for node in rehearsal._nodes() if node.name == "helper"]):
        bob.start()
        _play("alice", config, Endpoint.of(config).dial(contact(config, "bob"), session_id, 60), session_id)
        bob.join(60)
