"""Small generated tables, and rehearsals that prepare in seconds."""

import json
import shutil
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pandas as pd
import yaml

from scfe.rehearsal import Rehearsal
from scfe_alice.client import Alice
from scfe_bob.policy.enforcement import query_budget
from scfe_bob.server import Bob
from scfe_core.config.loading import load_config
from scfe_core.config.node_configs import BobConfig, HelperConfig
from scfe_core.config.sections.study_and_policy import Policy
from scfe_helper.server import Helper
from tests.support.records import ledger_in
from tests.support.servers import listening
from tests.support.workers import shared_workers

QUICK_STUDY = {"synthesizer_epochs": 2, "synthetic_rows": 400, "donors": 16}
"""The least that still learns, for the default model."""
QUICK_DEEP = QUICK_STUDY | {
    "model": "deep",
    "network": {"layers": [12], "epochs": 12, "batch_size": 64},
    "generator_network": {"layers": [12], "epochs": 6, "batch_size": 64},
}
TINY_STUDY = {"model": "wide", "synthetic_rows": 100, "donors": 4}
"""Changes for tests in which the quality of the model does not matter."""
TINY_DEEP = TINY_STUDY | {"model": "deep", "network": {"epochs": 2}, "generator_network": {"epochs": 1}}
DECISION = {"goal": "175..", "met": "Approved", "unmet": "Declined"}
"""It parts `people` about evenly."""
BOBS_COLUMNS = ["income", "region", "visits"]
CHANGEABLE = ["rooms", "plan", *BOBS_COLUMNS]


def people(rows=400, seed=0, classes=None):
    """Every kind of column. `score` depends on both parties'; with `classes` it is cut into that many."""
    rng = np.random.default_rng(seed)
    age, rooms = rng.integers(20, 80, rows), rng.integers(1, 9, rows)
    plan, region = rng.choice(["basic", "plus", "pro"], rows), rng.choice(["north", "south", "east"], rows)
    income = (30 + age / 2 + rng.normal(0, 8, rows)).round(1)
    visits = rng.poisson(np.where(region == "north", 8, 3)).astype(float)
    score = 100 + income + 4 * rooms + 12 * (plan == "pro") + 8 * (region == "north") + rng.normal(0, 2, rows)
    visits[rng.random(rows) < 0.1] = np.nan
    joined = (np.datetime64("2020-01-01") + rng.integers(0, 900, rows)).astype(str)
    outcome = pd.qcut(score, len(classes), labels=classes).astype(str) if classes else score.round(2)
    columns = {"age": age, "rooms": rooms, "plan": plan, "joined": joined}
    columns |= {"income": income, "region": region, "visits": visits, "score": outcome}
    return pd.DataFrame({"id": [f"{number:04d}" for number in range(rows)], **columns})


def quick_rehearsal(
    folder, frame=None, *, bob=BOBS_COLUMNS, study=None, alice=None, bob_settings=None, helper=True
):
    """A Split-NN, unless `study` has `model: wide` or there is no helper.

    With `protection: plain` in `study`, Bob allows that. The `CHANGEABLE` columns are declared.
    """
    study = ({} if helper else {"model": "wide"}) | (study or {})
    study = (QUICK_DEEP if study.get("model", "deep") == "deep" else QUICK_STUDY) | study
    bob_settings = dict(bob_settings or {})
    bob_settings["policy"] = {"allow_plain": study.get("protection") == "plain"} | bob_settings.get(
        "policy", {}
    )
    frame, alice = people() if frame is None else frame, dict(alice or {})
    for name in CHANGEABLE:
        if name in frame:
            own = bob_settings if name in bob else alice
            rules = own["columns"] = dict(own.get("columns", {}))
            rules[name] = {"change": "any"} | rules.get(name, {})
    return Rehearsal.from_frame(
        folder,
        frame,
        target="score",
        bob=bob,
        id="id",
        alice_settings={"study": study} | alice,
        bob_settings=bob_settings,
        helper=helper,
    )


def edit_config(rehearsal, role, **sections):
    """A mapping is merged into its section; anything else replaces it."""
    config = yaml.safe_load(rehearsal.config(role).read_text())
    for name, value in sections.items():
        config[name] = config.get(name, {}) | value if isinstance(value, dict) else value
    rehearsal.config(role).write_text(yaml.safe_dump(config))


def under_default_policy(rehearsal):
    """Bob's policy as `init` writes it, and a `decision` at Alice."""
    config = yaml.safe_load(rehearsal.config("bob").read_text())
    del config["policy"]
    rehearsal.config("bob").write_text(yaml.safe_dump(config))
    edit_config(rehearsal, "alice", decision=DECISION)
    return rehearsal


def queries_spent(rehearsal):
    budget = query_budget(Policy(max_queries=10**9))
    return budget.limit - ledger_in(rehearsal.folder / "bob-state").remaining(budget)


def append_rows(rehearsal, role, frame):
    file = rehearsal.folder / f"{role}.csv"
    frame[pd.read_csv(file, nrows=0).columns].to_csv(file, mode="a", header=False, index=False)


def without_helper(rehearsal, roles=("alice", "bob")):
    for role in roles:
        config = yaml.safe_load(rehearsal.config(role).read_text())
        del config["peers"]["helper"]
        rehearsal.config(role).write_text(yaml.safe_dump(config))
    return rehearsal


@contextmanager
def in_threads(rehearsal, observers=None):
    """Gives Alice, with Bob's and the helper's real servers in threads, which start faster than programs."""
    observers = observers or {}
    nodes = [Bob(load_config(rehearsal.config("bob"), BobConfig), observers.get("bob"))]
    if rehearsal.has_helper:
        nodes.append(Helper(load_config(rehearsal.config("helper"), HelperConfig), observers.get("helper")))
    with (
        shared_workers(),
        listening([node.server for node in nodes], [node.serve for node in nodes]),
        Alice(rehearsal.config("alice"), progress=False, observer=observers.get("alice")) as alice,
    ):
        yield alice


def prepared(rehearsal):
    with in_threads(rehearsal) as alice:
        alice.prepare()
    return rehearsal


def copied(rehearsal, folder):
    """The copy has the same ports, so only one of the two may run at a time."""
    return Rehearsal(shutil.copytree(rehearsal.folder, folder))


def command(program, *arguments):
    """Runs `alice`, `bob`, `helper` or `scfe` as a user would."""
    module = program if program == "scfe" else f"scfe_{program}"
    done = subprocess.run(
        [sys.executable, "-m", module, *map(str, arguments)], capture_output=True, text=True, timeout=300
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def json_lines(done):
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]
