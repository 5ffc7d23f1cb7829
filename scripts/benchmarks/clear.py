"""A rehearsal's wide model or scorecard, trained with no node, on an engine that holds values whole.

Every operation on shares is exact, so with the parties' own generators it gives the sealed model bit for bit.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from scfe import Rehearsal
from scfe_core.config.loading import load_config
from scfe_core.config.node_configs import AliceConfig, BobConfig, DataPartyConfig
from scfe_core.config.sections.study_and_policy import Preparation
from scfe_core.tables.column_encoding import ColumnShape, Schema
from scfe_core.type_aliases import Floats, Ints
from scfe_joint.data.own_table import fit_own_schema, read_own_table
from scfe_joint.families.common.shares.ensemble_training import Prior
from scfe_joint.families.scorecard.family import Scorecard
from scfe_joint.families.wide.family import Wide
from scfe_joint.model.outcome_encoding import Outcome
from scfe_joint.model.predictor_interfaces import Examples
from scfe_joint.model.public_setup import Setup
from scfe_joint.training.train_model_and_generator import split_rows
from scfe_mpc.engine_interface import BOTH, ClearEngine, Owner


class Trained(NamedTuple):
    schema: Schema
    values: Floats
    outcome: Outcome
    outcomes: Floats
    training: Ints
    held_out: Ints
    outputs: Ints
    alone: Floats
    """These two are for the held-out rows: the model's outputs, and Alice's own logits."""


def train(
    rehearsal: Rehearsal,
    seed: int,
    rngs: Mapping[Owner, np.random.Generator],
    kind: type[Wide | Scorecard] = Wide,
) -> Trained:
    configs: dict[Owner, DataPartyConfig] = {
        "alice": load_config(rehearsal.config("alice"), AliceConfig),
        "bob": load_config(rehearsal.config("bob"), BobConfig),
    }
    loaded = {side: read_own_table(config) for side, config in configs.items()}
    ids = sorted(set(loaded["alice"].table.ids) & set(loaded["bob"].table.ids))
    tables = {
        side: own.table.take([own.table.row_of[person] for person in ids]) for side, own in loaded.items()
    }
    if (target := loaded["alice"].target) is None:
        raise ValueError("Alice names no outcome")
    outcomes = target.values[[target.row_of[person] for person in ids], 0]
    training, held_out = split_rows(len(ids), seed)
    has_outcome = ~np.isnan(outcomes)
    held_out = held_out[has_outcome[held_out]]
    outcome = Outcome.fit(target.fields[0], outcomes[training[has_outcome[training]]])
    schemas = {
        side: fit_own_schema(configs[side], tables[side].take(training), tables[side]) for side in BOTH
    }
    values = {side: schemas[side].adopt(tables[side]).values for side in BOTH}
    family = kind(
        Setup(
            preparation=Preparation(seed=seed),
            alice=schemas["alice"].shapes,
            bob=schemas["bob"].shapes,
            outcome=ColumnShape(
                name=outcome.column.name, kind=outcome.column.kind, width=outcome.column.width
            ),
            aligned=len(ids),
            training_rows=len(training),
            held_out_rows=len(held_out),
        )
    )
    examples = {side: Examples(values[side][training], schemas[side].encode) for side in BOTH}
    labels = outcome.labels(outcomes[training], clip=True)
    examples["alice"] = replace(
        examples["alice"], labels=labels.__getitem__, has_outcome=has_outcome[training]
    )
    hers, his = (
        family.local_part(side, configs[side], schemas[side], examples[side], rngs[side], lambda _: None)
        for side in BOTH
    )
    prior = Prior(*map(np.add, hers.prior, his.prior))
    weights = family.task.run(ClearEngine(), hers.alices, his.bobs, hers.labels, hers.has_outcome, prior)
    predictor = family.predictor(
        {"alice": hers.own | {"weights": weights}, "bob": his.own | {"weights": 0 * weights}},
        ClearEngine(),
        None,
    )
    schema = Schema(columns=schemas["alice"].columns + schemas["bob"].columns)
    whole = np.hstack([values[side] for side in BOTH])
    asked = Examples(values["alice"][held_out], schemas["alice"].encode)
    return Trained(
        schema,
        whole,
        outcome,
        outcomes,
        training[has_outcome[training]],
        held_out,
        predictor.predict(Examples(whole[held_out], schema.encode)),
        family.alone(hers.own, examples["alice"], asked, lambda _: None),
    )
