"""What the synthetic rows give away, if the parties show them to each other."""

from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np
from sklearn.neighbors import NearestNeighbors

from scfe.auditing.attacker.attacked_people_and_columns import People, Secret
from scfe.auditing.attacker.learners import Learner, guess
from scfe.auditing.attacker.scoring import figures_of, membership_aucs, squared_errors
from scfe.auditing.result_types import Attack, Copying, Figure
from scfe.clear_twin import Twin
from scfe_core.tables.column_encoding import Schema
from scfe_core.type_aliases import Tick

REVEALED_ROWS = (10, 100, 1000, None)
"""The paper's four scenarios. None stands for all rows."""
_SVR_WORK = 25_000**2 * 20
"""An SVR's time grows with the square of the rows, with the inputs, and with the columns to guess."""
_FEWEST_ROWS = 10
_COPY_DISTANCE = 1e-5  # the search for neighbours is no more exact


def infer_attributes(twin: Twin, people: People, secrets: Sequence[Secret], tick: Tick) -> list[Figure]:
    """The paper's attack on Bob's columns. Without any revealed row, Alice can only guess a column's mean."""
    inputs = twin.alice.synthetic_schema.encode(twin.alice.synthetic)
    own = people.inputs("alice", twin.alice)
    fits = sum(len(secret.codes) or 1 for secret in secrets)
    most = {"svr": int((_SVR_WORK / max(20, inputs.shape[1])) ** 0.5 / fits), "trees": len(inputs)}
    figures = []
    for done, secret in enumerate(secrets):
        tick(done / len(secrets))
        labels, truth = secret.encode(twin.bob.synthetic[:, secret.at]), people.truth("bob", secret)
        present = np.flatnonzero(~np.isnan(labels[:, 0]))
        baseline = squared_errors(truth, labels[present].mean(axis=0))
        for learner in get_args(Learner):
            limit = min(len(present), max(most[learner], 1000))
            counts = {min(rows or limit, limit) for rows in REVEALED_ROWS}
            for count in sorted(count for count in counts if count >= _FEWEST_ROWS):
                # Synthetic rows are drawn independently, so the first ones are a fair sample.
                shown = present[:count]
                errors = squared_errors(truth, guess(learner, inputs[shown], labels[shown], own))
                attack = Attack(attacker="alice", column=secret.column.name, source=learner, amount=count)
                figures += figures_of(attack, truth, errors, baseline, people.is_member)
    return figures


def measure_copying(twin: Twin, people: People) -> list[Copying]:
    hers, his = twin.alice, twin.bob
    real = np.column_stack([people.values["alice"], people.outcomes, people.values["bob"]])
    synthetic = np.hstack([hers.synthetic, his.synthetic])
    columns, split = (*hers.synthetic_schema.columns, *his.schema.columns), hers.synthetic.shape[1]
    parts: dict[Literal["alice", "bob", "all"], slice] = {
        "alice": slice(split),
        "bob": slice(split, None),
        "all": slice(None),
    }
    copying = []
    for name, part in parts.items():
        encode = Schema(columns=columns[part]).encode
        search = NearestNeighbors(n_neighbors=1, algorithm="brute").fit(encode(synthetic[:, part]))
        distances = search.kneighbors(encode(real[:, part]))[0][:, 0]
        distances[distances < _COPY_DISTANCE] = 0
        members, held_out = distances[people.is_member], distances[~people.is_member]
        copying.append(
            Copying(
                columns=name,
                **membership_aucs(members, held_out),
                training_distance=np.median(members),
                held_out_distance=np.median(held_out),
                training_copies=np.mean(members == 0),
                held_out_copies=np.mean(held_out == 0),
            )
        )
    return copying
