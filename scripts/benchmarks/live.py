"""Live answers, the service, large batches and validation, on the housing table.

    python -m scripts.benchmarks.live housing.csv --work DIR [--url URL] [PART ...]

`--url` names a PostgreSQL database, with its password in PGPASSWORD. Its table `scfe_benchmark` is replaced.
"""

import argparse
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx
import pandas as pd
import sqlalchemy as sql
import yaml

from scfe import Rehearsal, Unanswered
from scfe_core.processes.launch import free_addresses
from scfe_core.type_aliases import Role
from scripts.benchmarks.harness import rehearsal_of

GOAL, FAR_ROWS = "+10%..", 10_000_000


def side_by_side(repeats: int, **calls: Callable[[str], object]) -> dict[str, float]:
    """Median seconds. The calls take turns, so that they meet the same noise."""
    seconds: dict[str, list[float]] = {name: [] for name in calls}
    for person in range(repeats + 1):
        for name, call in calls.items():
            started = time.monotonic()
            call(str(person))
            seconds[name].append(time.monotonic() - started)
    medians = {name: statistics.median(own[1:]) for name, own in seconds.items()}
    first = next(iter(medians.values()))
    print(
        ", ".join(f"{name} {own:.3f} s ({own / first:.2f} times)" for name, own in medians.items()),
        flush=True,
    )
    return medians


@contextmanager
def edited(rehearsal: Rehearsal, role: Role, section: str, **values: Any) -> Iterator[None]:
    before = rehearsal.config(role).read_text()
    config = yaml.safe_load(before)
    rehearsal.config(role).write_text(yaml.safe_dump(config | {section: config.get(section, {}) | values}))
    try:
        yield
    finally:
        rehearsal.config(role).write_text(before)


@contextmanager
def started(rehearsal: Rehearsal, role: Role, *options: str) -> Iterator["subprocess.Popen[bytes]"]:
    line = [sys.executable, "-m", f"scfe_{role}", "serve", str(rehearsal.config(role)), *options]
    with (rehearsal.folder / f"{role}.log").open("a") as log, subprocess.Popen(line, stderr=log) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def service(rehearsal: Rehearsal) -> Iterator[tuple[httpx.Client, int]]:
    address = free_addresses(1)[0]
    with (
        started(rehearsal, "alice", "--listen", address) as process,
        httpx.Client(base_url=f"http://{address}", timeout=300) as http,
    ):
        for _ in range(600):
            with suppress(httpx.ConnectError):
                if http.get("/health").is_success:
                    break
            time.sleep(0.2)
        yield http, process.pid


def validation(rehearsal: Rehearsal, _: argparse.Namespace) -> None:
    with rehearsal.running(progress=False) as alice:
        prepared, plain, grouped = (
            alice.prepare(fresh=True),
            alice.validate(),
            alice.validate(by="ocean_proximity"),
        )
    for name, own in (("prepare", prepared), ("validate", plain), ("validate --by", grouped)):
        print(
            f"{name} {own.seconds:.1f} s ({own.seconds / prepared.seconds:.2f} times), {own.traffic}",
            flush=True,
        )
    print(f"joint {plain.joint:.3f}, alone {plain.alice_alone:.3f}, gain within {plain.gain_interval}")


def answers(rehearsal: Rehearsal, _: argparse.Namespace) -> None:
    with rehearsal.running(progress=False) as alice, service(rehearsal) as (http, _pid):
        side_by_side(30, stored=alice.predict, live=lambda own: alice.predict(own, live=True))
        explain = side_by_side(
            15,
            explain=lambda own: alice.explain(own, GOAL),
            http=lambda own: http.post("/v1/explain", json={"ids": [own], "goal": GOAL}).raise_for_status(),
        )["explain"]
        ids, lines = [f"nobody-{at}" if at % 20 == 0 else str(at) for at in range(10_000)], list[object]()
        began = time.monotonic()
        alice.predict(ids, each=lines.append, unanswered=lines.append)
        seconds, failed = time.monotonic() - began, sum(isinstance(own, Unanswered) for own in lines)
        print(
            f"batch: {len(lines):,} lines, {failed} unknown, {seconds:.1f} s ({seconds / explain:.1f} "
            "explains)"
        )


def database(rehearsal: Rehearsal, options: argparse.Namespace) -> None:
    engine, his = sql.create_engine(options.url), pd.read_csv(rehearsal.folder / "bob.csv")
    his.to_sql("scfe_benchmark", engine, index=False, if_exists="replace")
    with engine.begin() as connection:
        fill = "INSERT INTO scfe_benchmark SELECT n, 1 + random() * 8 FROM generate_series(:first, :last) n"
        connection.execute(sql.text(fill), {"first": len(his), "last": FAR_ROWS - 1})
        connection.execute(sql.text(f'ALTER TABLE scfe_benchmark ADD PRIMARY KEY ("{his.columns[0]}")'))
    source = {"path": None, "url": options.url, "table": "scfe_benchmark"}
    source["query"] = f'SELECT * FROM scfe_benchmark WHERE "{his.columns[0]}" < {len(his)}'
    with (
        edited(rehearsal, "bob", "data", **source),
        edited(rehearsal, "alice", "study", lookup="direct"),
        rehearsal.running(progress=False) as alice,
    ):
        side_by_side(30, stored=alice.predict, direct=lambda own: alice.predict(own, live=True))


def main() -> None:
    parts = {own.__name__: own for own in (validation, answers, database)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", type=Path)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; the first prepares the model")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--url")
    options = parser.parse_intermixed_args()
    rehearsal = rehearsal_of(options.work / "live", options.table)
    for name in options.parts or [own for own in parts if options.url or own != "database"]:
        parts[name](rehearsal, options)


if __name__ == "__main__":
    main()
