"""Notices at volume, between the real programs: 22 columns, of which four may change at each party.

    python -m scripts.benchmarks.scorecard WORK [--people 10000] [--released CHECKOUT] [PART ...]

The parts are `batch`, `alone` (no helper), `latency`, `memory`, `overlap` (`wide` over a slow link) and
`dice`, for which scripts/advice/__main__.py says what to install.
CHECKOUT is another release, whose `wide` is timed.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from scfe import Alice, Rehearsal
from scfe_core.processes.launch import free_addresses, running
from scripts.benchmarks.harness import children_cpu_seconds, memory, report, run_alice
from scripts.benchmarks.loan_rehearsal import DECISION, ROWS, WIDE_NOTICES, prepared, seconds_for_each, timed
from scripts.benchmarks.slow_link import SlowLink

_OVERLAPPING = 160
"""Enough people to keep all of a batch's concurrent jobs busy."""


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
    moved = statistics.mean(own["traffic"]["bytes"] for own in done.lines)
    report(
        f"{name}, {len(done.lines):,} notices",
        f"{people / done.seconds:.1f} a second",
        f"{1000 * (children_cpu_seconds() - before) / people:.1f} CPU ms each",
        f"{moved / 1e3:.0f} kB Alice-Bob",
        f"a file has {next(out.iterdir()).stat().st_size / 1e3:.0f} kB",
        memory(done.peak_megabytes),
    )
    shutil.rmtree(out)
    return people / done.seconds


@contextmanager
def over_slow_links(rehearsal: Rehearsal) -> Iterator[Alice]:
    """With a round trip of 20 ms on all three."""
    nodes = rehearsal._nodes()
    before = {file: file.read_text() for file in (rehearsal.config("alice"), rehearsal.config("bob"))}
    relayed = dict(zip((node.name for node in nodes), free_addresses(2), strict=True))
    for node in nodes:
        SlowLink(relayed[node.name], node.address, 0.01)
    try:
        for file, text in before.items():
            config = yaml.safe_load(text)
            for name in config["peers"].keys() & relayed.keys():
                config["peers"][name]["address"] = relayed[name]
            file.write_text(yaml.safe_dump(config))
        with rehearsal.running(progress=False) as alice:
            yield alice
    finally:
        for file, text in before.items():
            file.write_text(text)


def latency(rehearsal: Rehearsal) -> None:
    with over_slow_links(rehearsal) as alice:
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
    from scfe.evaluation.joined_model import JoinedModel
    from scfe.evaluation.measures.counterfactuals import Benchmark
    from scripts.advice.dice import Dice

    subject = JoinedModel.of(rehearsal)
    dice, seconds = Dice(subject, "random", 20), []
    for case in Benchmark(subject, 15, DECISION["goal"]).cases:
        started = time.monotonic()
        dice.explain(case)
        seconds.append(time.monotonic() - started)
    return statistics.median(seconds)


def released_seconds(checkout: Path, work: Path) -> float:
    folders = [checkout / own for own in ("app", "alice", "bob", "helper", "sites", "common")]
    call = f"seconds_for_each(prepared(Path({str(work)!r}), 'wide'), {WIDE_NOTICES})"
    code = f"from scripts.benchmarks.loan_rehearsal import *; print({call})"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))}
    return float(subprocess.check_output([sys.executable, "-c", code], env=environment))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("parts", nargs="*", default=["batch", "alone", "latency", "memory", "overlap"])
    parser.add_argument("--people", type=int, default=ROWS)
    parser.add_argument("--released", type=Path)
    options = parser.parse_intermixed_args()
    work, parts, rates = options.work, options.parts, {}
    scorecard = prepared(work / "scorecard", "scorecard")
    if "batch" in parts:
        rates["with a helper"] = batch(scorecard, "with a helper", options.people)
    if "alone" in parts:
        rates["with no helper"] = batch(
            prepared(work / "pair", "scorecard", helper=False), "no helper", options.people
        )
    baselines = (
        {"the other release's wide": released_seconds(options.released, work / "released")}
        if options.released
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
        near = seconds_for_each(wide := prepared(work / "wide", "wide"), _OVERLAPPING)
        with over_slow_links(wide) as alice:
            far = timed(alice, wide, _OVERLAPPING)
        report(
            "a wide batch",
            f"{near:.2f} s a person on loopback",
            f"{far / near:.2f} times that over a 20 ms link",
        )


if __name__ == "__main__":
    main()
