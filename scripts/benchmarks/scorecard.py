"""Notices at volume, between the real programs: 22 columns, of which four may change at each party.

    python -m scripts.benchmarks.scorecard WORK [--people 10000] [--released CHECKOUT] [PART ...]

The parts are `batch`, `alone` (no helper), `latency`, `memory`, `overlap` (`wide` over a slow link), `dice`,
for which scripts/advice/__main__.py says what to install, and `lending`, for which scripts/advice/letters.py
does. CHECKOUT is another release, whose `wide` is timed. The models are kept in WORK for the next run.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from subprocess import PIPE

import numpy as np
import pandas as pd
import yaml

from scfe import Alice, Rehearsal
from scfe_core.processes.launch import free_addresses, running
from scripts.benchmarks.harness import children_cpu_seconds, memory, report, run_alice
from scripts.benchmarks.loan_rehearsal import DECISION, ROWS, prepared, timed
from scripts.benchmarks.slow_link import SlowLink

_WIDE_BATCHES = 24, 120
"""Two people for each of a batch's concurrent jobs, and ten for each."""
_RELEASED_PEOPLE, _LENDING_PEOPLE, _COUNTED_PEOPLE = 12, 12, 250


def batch(rehearsal: Rehearsal, name: str, people: int, *, with_consent: bool = True) -> float:
    """Notices a second, for one whole command."""
    ids, out = rehearsal.folder / "ids.csv", rehearsal.folder / "out"
    pd.DataFrame({"id": np.arange(people) % ROWS}).to_csv(ids, index=False)
    if with_consent:
        line = [sys.executable, "-m", "scfe_bob", "consent", str(rehearsal.config("bob")), "--json"]
        issued = map(json.loads, subprocess.check_output([*line, "--ids-file", str(ids)]).splitlines())
        pd.DataFrame(issued)[["id", "consent"]].to_csv(ids.with_stem("consents"), index=False)
    asked = ("--consents", ids.with_stem("consents")) if with_consent else ("--ids-file", ids)
    before = children_cpu_seconds()
    with running(rehearsal._nodes()) as servers:
        done = run_alice(rehearsal, servers, "notice", *map(str, asked), "--out", str(out))
    report(
        f"{name}, {len(done.lines):,} notices",
        f"{people / done.seconds:.1f} a second",
        f"{1000 * (children_cpu_seconds() - before) / people:.1f} CPU ms each",
        f"a file has {next(out.iterdir()).stat().st_size / 1e3:.0f} kB",
        memory(done.peak_megabytes),
    )
    shutil.rmtree(out)
    return people / done.seconds


@contextmanager
def relayed(rehearsal: Rehearsal, round_trip_seconds: float) -> Iterator[tuple[Alice, dict[str, SlowLink]]]:
    """Alice, and a relay in front of each node, through which all links then go."""
    nodes = rehearsal._nodes()
    before = {file: file.read_text() for file in (rehearsal.config("alice"), rehearsal.config("bob"))}
    addresses = dict(zip((node.name for node in nodes), free_addresses(len(nodes)), strict=True))
    relays = {own.name: SlowLink(addresses[own.name], own.address, round_trip_seconds / 2) for own in nodes}
    try:
        for file, text in before.items():
            config = yaml.safe_load(text)
            for name in config["peers"].keys() & addresses.keys():
                config["peers"][name]["address"] = addresses[name]
            file.write_text(yaml.safe_dump(config))
        with rehearsal.running(progress=False) as alice:
            yield alice, relays
    finally:
        for file, text in before.items():
            file.write_text(text)


def traffic(rehearsal: Rehearsal) -> None:
    """All the bytes of a batch, with TLS and the job's set-up, which weighs more in this short one."""
    with relayed(rehearsal, 0) as (alice, relays):
        alice.notice([str(own) for own in range(_COUNTED_PEOPLE)], out=rehearsal.folder / "out")
        moved = {name: relay.bytes_moved / _COUNTED_PEOPLE / 1e3 for name, relay in relays.items()}
    shutil.rmtree(rehearsal.folder / "out")
    with_helper = moved.get("helper", 0)
    report(
        "  a notice's bytes", f"{sum(moved.values()):.1f} kB", f"{with_helper:.1f} kB of that with the helper"
    )


def latency(rehearsal: Rehearsal) -> None:
    with relayed(rehearsal, 0.02) as (alice, _):
        seconds = []
        for person in range(8):
            while not alice.keep_warm():
                time.sleep(0.1)
            time.sleep(0.5)  # for the next job's links
            started = time.monotonic()
            (issued,) = alice.notice(str(person), out=rehearsal.folder / "out")
            seconds.append(time.monotonic() - started)
    report(
        "one notice over a 20 ms link",
        f"{statistics.median(seconds):.2f} s",
        f"{issued.traffic.rounds} rounds",
    )


def dice_seconds(rehearsal: Rehearsal) -> float:
    from scfe.evaluation.evaluated_model import JoinedModel
    from scfe.evaluation.measures.counterfactuals import Benchmark
    from scripts.advice.dice import Dice

    subject = JoinedModel.of(rehearsal)
    dice, seconds = Dice(subject, "random", 20), []
    for case in Benchmark(subject, 15, DECISION["goal"]).cases:
        started = time.monotonic()
        dice.explain(case)
        seconds.append(time.monotonic() - started)
    return statistics.median(seconds)


def overlap(rehearsal: Rehearsal) -> None:
    with rehearsal.running(progress=False) as alice:
        near = [timed(alice, rehearsal, count) for count in _WIDE_BATCHES]
    with relayed(rehearsal, 0.02) as (alice, _):
        far = [timed(alice, rehearsal, count) for count in _WIDE_BATCHES]
    for count, one, other in zip(_WIDE_BATCHES, near, far, strict=True):
        report(
            f"a wide batch of {count}",
            f"{one:.2f} s a person on loopback",
            f"{other / one:.2f} times that over a 20 ms link",
        )


@contextmanager
def asking(checkout: Path, rehearsal: str, goal: str | None = None) -> Iterator[Callable[..., list[float]]]:
    """Runs the Alice of a `checkout`, on the `rehearsal` that this expression makes.

    Gives a function from IDs to their notices' seconds, and the last one's bytes and rounds.
    """
    folders = [checkout / own for own in ("app", "alice", "bob", "helper", "sites", "common")]
    code = f"from scripts.benchmarks.loan_rehearsal import *; answer_input({rehearsal}, {goal!r})"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))}
    with subprocess.Popen([sys.executable, "-c", code], stdin=PIPE, stdout=PIPE, env=environment) as alice:

        def ask(*ids: int) -> list[float]:
            assert alice.stdin and alice.stdout  # noqa: S101
            alice.stdin.write(" ".join(map(str, ids)).encode() + b"\n")
            alice.stdin.flush()
            return [float(own) for own in alice.stdout.readline().split()]

        ask(0)
        yield ask


def released_seconds(checkout: Path, work: Path) -> float:
    with asking(checkout, f"prepared(Path({str(work)!r}), 'wide')") as ask:
        return ask(*range(_RELEASED_PEOPLE))[0] / _RELEASED_PEOPLE


def lending(checkout: Path, work: Path) -> None:
    """Single `wide` notices on a public table, with the two releases taking turns."""
    from scripts.advice.letters import STUDIES, rehearsal_of

    study = STUDIES["lending"]
    ours, theirs = rehearsal_of(work / "lending", study).folder, work / "released-lending"
    with (
        asking(Path.cwd(), f"Rehearsal({str(ours)!r})", study.goal) as now,
        asking(checkout, f"like(Path({str(theirs)!r}), Path({str(ours)!r}))", study.goal) as then,
    ):
        costs = np.median([(now(person), then(person)) for person in range(_LENDING_PEOPLE)], axis=0)
    for name, (seconds, moved, rounds) in zip(("this release", "the other"), costs, strict=True):
        report(
            f"a wide lending notice, {name}",
            f"{seconds:.2f} s",
            f"{moved / 1e6:.1f} MB",
            f"{rounds:.0f} rounds",
        )
    report("  their ratio", f"{costs[0, 0] / costs[1, 0]:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("parts", nargs="*", default=["batch", "alone", "latency", "memory", "overlap"])
    parser.add_argument("--people", type=int, default=ROWS)
    parser.add_argument("--released", type=Path)
    options = parser.parse_intermixed_args()
    if "lending" in options.parts and not options.released:
        parser.error("`lending` needs --released")
    work, parts, rates = options.work, options.parts, {}
    scorecard = prepared(work / "scorecard", "scorecard")
    if "batch" in parts:
        rates["with a helper"] = batch(scorecard, "with a helper", options.people)
        traffic(scorecard)
    if "alone" in parts:
        pair = prepared(work / "pair", "scorecard", helper=False)
        rates["with no helper"] = batch(pair, "no helper", options.people)
        traffic(pair)
    baselines = (
        {"the other release's wide": released_seconds(options.released, work / "released")}
        if options.released and rates
        else {}
    )
    baselines |= {"DiCE's random method": dice_seconds(scorecard)} if "dice" in parts else {}
    for name, seconds in baselines.items():
        report(
            name,
            f"{seconds:.3f} s a person",
            *(f"{rate * seconds:.0f} times as many {own}" for own, rate in rates.items()),
        )
    if "latency" in parts:
        latency(scorecard)
    for times in (1, 10) if "memory" in parts else ():
        batch(scorecard, "memory", times * options.people, with_consent=False)
    if "overlap" in parts:
        overlap(prepared(work / "wide", "wide"))
    if "lending" in parts:
        lending(options.released, work)


if __name__ == "__main__":
    main()
