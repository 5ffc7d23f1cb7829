"""A simulated lender, and the time of its notices. It uses only what an earlier release offers too."""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from scipy.special import expit

from scfe import Alice, Rehearsal

ROWS = 10_000
DECISION = {"goal": "repaid:0.75..", "met": "Approved", "unmet": "Declined"}


def table() -> pd.DataFrame:
    rng = np.random.default_rng(0)
    columns = {f"a{at}": rng.lognormal(7, 0.5, ROWS).round() for at in range(8)}
    columns |= {f"b{at}": rng.gamma(3, 10, ROWS).round(1) for at in range(14)}
    frame = pd.DataFrame(columns)
    logit = ((frame - frame.mean()) / frame.std()) @ np.resize([0.6, -0.5, 0.4, -0.3, 0.1], 22)
    frame["a3"], frame["b3"] = (pd.qcut(frame[own], 4, labels=[*"wxyz"]).astype(str) for own in ("a3", "b3"))
    return frame.assign(id=range(ROWS), outcome=np.where(rng.random(ROWS) < expit(logit), "repaid", "lost"))


def prepared(folder: Path, model: str, *, helper: bool = True) -> Rehearsal:
    if folder.exists():
        return Rehearsal(folder)
    frame, changeable = (
        table(),
        {side: {f"{side}{at}": {"change": "any"} for at in range(4)} for side in "ab"},
    )
    fixed = {side: {own: {"change": "never"} for own in frame.columns if own[0] == side} for side in "ab"}
    rehearsal = Rehearsal.from_frame(
        folder,
        frame,
        target="outcome",
        bob=[*fixed["b"]],
        id="id",
        helper=helper,
        alice_settings={
            "study": {"model": model},
            "decision": DECISION,
            "columns": fixed["a"] | changeable["a"],
        },
        bob_settings={"columns": fixed["b"] | changeable["b"], "policy": {"release": "decision"}},
    )
    with rehearsal.running(progress=False) as alice:
        alice.prepare()
    return rehearsal


def like(folder: Path, other: Path) -> Rehearsal:
    """With the tables and the `columns` of the rehearsal in `other`, which another release may have made."""
    if folder.exists():
        return Rehearsal(folder)
    hers, his = (yaml.safe_load((other / f"{role}.yaml").read_text()) for role in ("alice", "bob"))
    rehearsal = Rehearsal.create(
        folder,
        other / hers["data"]["path"],
        other / his["data"]["path"],
        id=hers["data"]["id"],
        target=hers["data"]["target"],
        alice_settings={"columns": hers["columns"]},
        bob_settings={"columns": his["columns"]},
    )
    with rehearsal.running(progress=False) as alice:
        alice.prepare()
    return rehearsal


def timed(alice: Alice, rehearsal: Rehearsal, count: int) -> float:
    """Seconds for each person of a warm batch."""
    alice.notice("0", out=rehearsal.folder / "out")
    started = time.monotonic()
    alice.notice([str(own) for own in range(count)], out=rehearsal.folder / "out")
    return (time.monotonic() - started) / count


def answer_input(rehearsal: Rehearsal, goal: str | None) -> None:
    """For each line of input, writes notices for the IDs on it, and prints their seconds and traffic."""
    with rehearsal.running(progress=False) as alice:
        for line in sys.stdin:
            started = time.monotonic()
            *_, last = alice.notice(line.split(), goal, out=rehearsal.folder / "out")
            print(time.monotonic() - started, last.traffic.bytes, last.traffic.rounds, flush=True)
