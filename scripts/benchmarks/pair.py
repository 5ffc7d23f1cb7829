"""Two parties without a helper. Run `python -m scripts.benchmarks.pair --help`."""

import multiprocessing
import secrets
import statistics
import subprocess
import time
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer
import yaml

from scfe import Rehearsal
from scfe_core.cli.console import new_app, run
from scfe_core.config.loading import load_config
from scfe_core.config.node_configs import AliceConfig, BobConfig
from scfe_core.processes.launch import free_addresses, running
from scfe_core.wire.job_connections import Session
from scfe_core.wire.server import Server
from scfe_core.wire.tls import Connection, Endpoint, contact
from scfe_joint.protocol.job_context import open_winners_without_mpyc
from scfe_joint.search.shares.pool_finalists import Sieve
from scfe_mpc.ranking.sort_keys import own_key
from scfe_mpc.two_party.engine_without_dealer import PairEngine
from scripts.benchmarks.harness import GOAL, memory, report, run_alice, traffic
from scripts.benchmarks.slow_link import SlowLink

app = new_app("Benchmarks of two parties without a helper.")
Housing = Annotated[Path, typer.Argument(help="The California Housing table.")]
Work = Annotated[Path, typer.Option(help="Where the rehearsal is kept.")]
RoundTrip = Annotated[float, typer.Option(help="Delay the link by so much, both ways together.")]
_WORK = Path("benchmarks")
_LOSSES, _K, _REPEATS = 20_640, 10, 5


def _rehearsal(housing: Path, work: Path, round_trip_ms: float = 0) -> Rehearsal:
    """Alice dials Bob directly, or through a slow link that lasts as long as this program."""
    folder = work / "housing-pair"
    if not folder.exists():
        frame = pd.read_csv(housing)
        Rehearsal.from_frame(folder, frame, target="median_house_value", bob=["median_income"], helper=False)
    rehearsal = Rehearsal(folder)
    address = listening = load_config(rehearsal.config("bob"), BobConfig).listen
    if round_trip_ms:
        (address,) = free_addresses(1)
        SlowLink(address, listening, round_trip_ms / 2000)
    config = yaml.safe_load(rehearsal.config("alice").read_text())
    config["peers"]["bob"]["address"] = address
    rehearsal.config("alice").write_text(yaml.safe_dump(config))
    return rehearsal


@app.command()
def prepare(housing: Housing, round_trip_ms: RoundTrip = 0, work: Work = _WORK) -> None:
    """One whole `prepare` command."""
    rehearsal = _rehearsal(housing, work, round_trip_ms)
    with running(rehearsal._nodes()) as servers:
        done = run_alice(rehearsal, servers, "prepare", "--fresh")
    (result,) = done.lines
    steps = ", ".join(f"{step} {seconds:.0f}" for step, seconds in result["steps"].items())
    times = f"{done.seconds:.0f} s ({steps})"
    report("prepare", f"R² {result['score']:.4f}", times, traffic(result), memory(done.peak_megabytes))


@app.command()
def answers(housing: Housing, round_trip_ms: RoundTrip = 0, work: Work = _WORK) -> None:
    """Explanations and notices with warm nodes, a job each, so that each pays for its keys and base OTs."""
    rehearsal = _rehearsal(housing, work, round_trip_ms)
    with rehearsal.running(progress=False) as alice:
        alice.prepare()
        twin = rehearsal._twin()
        first, *ids = twin.alice.people.ids[: 1 + _REPEATS]
        alice.explain(first, GOAL)
        explained = [alice.explain(person, GOAL)[0] for person in ids]
        noticed = [alice.notice(person, GOAL, out=work / "notices")[0] for person in ids]
    for own in explained:
        expected = twin.outcome.predictions(twin.explain(own.id, GOAL).outputs)
        if [option.prediction for option in own.counterfactuals] != expected:
            raise SystemExit("an explanation differs from the clear twin's")
    for name, jobs in (("explain", explained), ("notice", noticed)):
        seconds = [job.seconds for job in jobs]
        times = f"median {statistics.median(seconds):.1f} s, slowest {max(seconds):.1f} s"
        report(name, times, traffic(jobs[-1].model_dump()))
    report("Equal to the clear twin's", f"{sum(len(own.counterfactuals) for own in explained)} options")


def _rank(connection: Connection, is_alice: bool) -> None:
    hers, his = np.random.default_rng(0).integers(0, 2**18, (2, _LOSSES)) / 2**16
    keys, seconds = own_key(hers if is_alice else his, np.ones(_LOSSES, bool)), []
    with Session(60) as session:
        peer = session.add(connection.card.role, connection.socket)
        for _ in range(_REPEATS):
            started, engine = time.monotonic(), PairEngine(peer)
            finalists = Sieve(candidates=_LOSSES, k=_K).run(engine, keys, engine.constant(np.arange(_LOSSES)))
            winners = open_winners_without_mpyc(engine, finalists, _K)
            seconds.append(time.monotonic() - started)
            if winners != np.argsort(hers + his, kind="stable")[:_K].tolist():
                raise SystemExit("the ranking differs from a sort")
    if is_alice:
        moved = f"{peer.rounds / _REPEATS:.0f} rounds, {peer.bytes_moved / _REPEATS / 1e6:.1f} MB"
        report(f"Top {_K} of {_LOSSES:,}, with its base OTs", f"{statistics.median(seconds):.2f} s", moved)


def _rank_as_bob(file: Path) -> None:
    config = load_config(file, BobConfig)

    def attend(connection: Connection) -> None:
        try:
            _rank(connection, False)
        finally:
            server.stop()

    server = Server(config.listen, Endpoint.of(config), ("alice",), attend)
    server.serve_forever()


@app.command()
def top(
    housing: Housing,
    spu_python: Annotated[Path | None, typer.Option(help="A Python that has `spu`, to time Cheetah.")] = None,
    work: Work = _WORK,
) -> None:
    """The ten smallest of 20,640 shared losses, between two processes over loopback TLS."""
    rehearsal = _rehearsal(housing, work)
    config = load_config(rehearsal.config("alice"), AliceConfig)
    spawning = multiprocessing.get_context("spawn")
    bob = spawning.Process(target=_rank_as_bob, args=(rehearsal.config("bob"),), daemon=True)
    bob.start()
    _rank(Endpoint.of(config).dial(contact(config, "bob"), secrets.token_bytes(16), 60), True)
    bob.join(60)
    if spu_python:
        script = Path(__file__).with_name("cheetah.py")
        subprocess.run([spu_python, "-I", script, str(_LOSSES), str(_K)], check=True, timeout=1800)


if __name__ == "__main__":
    run(app, "python -m scripts.benchmarks.pair")
