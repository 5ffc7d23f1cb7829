"""What large records cost: an answer, a look-up of one person, and an erasure.

    python -m scripts.benchmarks.records [--url URL] [--entries 1000000] [--erased 100000]

`--url` names a PostgreSQL server, with its password in PGPASSWORD. Four databases `scfe_benchmark_*` are
replaced there. The model is tiny, so that the records' share of an answer's cost is large.
"""

import argparse
import datetime
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil
import sqlalchemy as sql

from scfe import Alice, Rehearsal, ScfeError
from scfe_core.config.loading import load_config
from scfe_core.config.node_configs import AliceConfig, BobConfig, DataPartyConfig
from scfe_core.state import sql_tables
from scfe_core.state.database.transactions import in_batches
from scfe_core.state.ledger import Ledger
from scfe_core.state.records_database import Records
from scfe_core.type_aliases import Role
from scfe_joint.governance.erasure import run_maintenance
from scripts.benchmarks.live import side_by_side

ROLES: tuple[Role, ...] = ("alice", "bob")
ENTRIES_EACH, DAYS = 5, 45
"""The entries reach past the budgets' period of 30 days, so that the period begins among them."""


def config_of(rehearsal: Rehearsal, role: Role) -> DataPartyConfig:
    file = rehearsal.config(role)
    return load_config(file, AliceConfig) if role == "alice" else load_config(file, BobConfig)


def prepared(folder: Path, server: str | None) -> Rehearsal:
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 4)), columns=["a", "b", "c", "noise"])
    frame = frame.assign(outcome=frame.sum(axis=1), id=[f"{at:04d}" for at in frame.index]).drop(
        columns="noise"
    )
    settings: dict[Role, dict[str, Any]] = {
        "alice": {"study": {"synthetic_rows": 100}},
        "bob": {"policy": {"max_queries": 10**8, "max_queries_per_person": 10**6}},
    }
    for role in ROLES if server else ():
        url, name = sql.make_url(str(server)), f"scfe_benchmark_{folder.name}_{role}"
        with sql.create_engine(url, isolation_level="AUTOCOMMIT").connect() as database:
            database.exec_driver_sql(f"DROP DATABASE IF EXISTS {name}")
            database.exec_driver_sql(f"CREATE DATABASE {name}")
        settings[role]["records"] = {"url": str(url.set(database=name)), "password_env": "PGPASSWORD"}
    rehearsal = Rehearsal.from_frame(
        folder,
        frame,
        target="outcome",
        bob=["c"],
        id="id",
        alice_settings=settings["alice"],
        bob_settings=settings["bob"],
    )
    with rehearsal.running(progress=False) as alice:
        alice.prepare()
    return rehearsal


def fill(config: DataPartyConfig, entries: int, erased: int) -> None:
    records, now = Records.of(config), datetime.datetime.now(datetime.UTC)
    people, charges = entries // ENTRIES_EACH, Counter[str]()
    keys = [Ledger(records).key_of(f"past-{number}") for number in range(people)]
    told = '{"decision": "Declined"}' if config.role == "alice" else None

    def rows() -> Iterator[tuple[str | None, ...]]:
        for at in range(entries):
            when = (now - datetime.timedelta(DAYS * (1 - at / entries))).isoformat(timespec="microseconds")
            charges[when[:13]] += 1
            yield (
                when,
                "peer 0123456789abcdef",
                "predict",
                "released",
                f"{at:012x}-1",
                f"past-{at % people}",
                told,
                keys[at % people],
            )

    columns = "ledger (time, peer, action, outcome, request, id, told, id_key)"
    with records.writing() as database:
        cursor = database.connection.cursor()
        if records.server:
            cursor.execute("SET LOCAL statement_timeout = 0")
            with cursor.copy(f"COPY {columns} FROM STDIN") as copy:
                for row in rows():
                    copy.write_row(row)
        else:
            cursor.execute("PRAGMA cache_size = -300000")
            cursor.executemany(f"INSERT INTO {columns} VALUES (?, ?, ?, ?, ?, ?, ?, ?)", list(rows()))
        hours = [{"action": "predict", "hour": hour, "charges": count} for hour, count in charges.items()]
        database.execute(sql.insert(sql_tables.spending), hours)
        for some in in_batches(range(erased), 10_000):
            marks = [{"pseudonym": records.pseudonym(f"gone-{number}")} for number in some]
            database.execute(sql.insert(sql_tables.erasures).values(is_lowered=False, revision=1), marks)
        if records.server:
            cursor.execute("ANALYZE")  # as autovacuum would have by now
    run_maintenance(config)


@contextmanager
def answering(alice: Alice) -> Iterator[None]:
    """Asks for one prediction after another meanwhile, and prints how they went."""
    seconds, failures, stop = list[float](), list[ScfeError](), threading.Event()

    def ask() -> None:
        while not stop.wait(0.05):
            began = time.monotonic()
            try:
                alice.predict("0001")
            except ScfeError as error:
                failures.append(error)
            seconds.append(time.monotonic() - began)

    (thread := threading.Thread(target=ask)).start()
    yield
    stop.set()
    thread.join()
    print(
        f"; answers: {len(seconds)}, failed: {len(failures)}, slowest {max(seconds):.1f} s",
        *failures[:1],
        flush=True,
    )


def command(role: Role, *arguments: object) -> None:
    """Prints the command's time and peak memory."""
    began, peak, used = time.monotonic(), 0, 0.0
    line = [sys.executable, "-m", f"scfe_{role}", *map(str, arguments)]
    with subprocess.Popen(line, stdout=subprocess.DEVNULL) as running:
        process = psutil.Process(running.pid)
        while running.poll() is None:
            peak, used = max(peak, process.memory_info().rss), sum(process.cpu_times()[:2])
            time.sleep(0.02)
    if running.returncode:
        raise SystemExit(f"{line} failed")
    print(
        f"{role} {arguments[0]}: {time.monotonic() - began:.1f} s, {used:.1f} s of CPU, {peak / 1e6:.0f} MB",
        end="",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url")
    parser.add_argument("--entries", type=int, default=1_000_000)
    parser.add_argument("--erased", type=int, default=100_000)
    options = parser.parse_args()
    with ExitStack() as stack:
        work = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        empty, full = prepared(work / "empty", options.url), prepared(work / "full", options.url)
        for role in ROLES:
            fill(config_of(full, role), options.entries, options.erased)
        small, large = (stack.enter_context(own.running(progress=False)) for own in (empty, full))
        side_by_side(
            60, empty=lambda own: small.predict(own.zfill(4)), full=lambda own: large.predict(own.zfill(4))
        )
        for role in ROLES:
            for name in ("ledger", "access"):
                with answering(large):
                    command(role, name, full.config(role), "--id", "past-0")
        for count in (1, 2_000, 20_000):
            (work / "ids.txt").write_text("".join(f"past-{count + number}\n" for number in range(count)))
            print(f"{count:,} IDs, ", end="")
            with answering(large):
                command("bob", "erase", full.config("bob"), "--ids-file", work / "ids.txt")


if __name__ == "__main__":
    main()
