"""The steps of `prepare` that Alice and Bob compute together. Both run the same code on their own columns."""

import numpy as np

from scfe_core.structure.relations.synthetic_repair import repair_rows
from scfe_core.type_aliases import Floats, Ints, Tick
from scfe_joint.families.family_by_name import family_of
from scfe_joint.model.predictor_interfaces import Examples
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.model.storage.training_step_types import Generated
from scfe_joint.protocol.job_context import Party
from scfe_joint.training.draw_bobs_columns import draw_columns, generator_labels, rows_with_outcomes, to_cells
from scfe_joint.training.held_out_quality_checks import judge_model, open_column_scores
from scfe_joint.training.model_warnings import alices_warnings
from scfe_joint.training.shares.metrics import MAX_SCORED_ROWS
from scfe_mpc.pseudorandom_stream import Stream

_HELD_OUT_SHARE = 0.2
_FITTING_SHARE = 0.8  # of the generator step's progress


def split_rows(count: int, seed: int) -> tuple[Ints, Ints]:
    """Of `count` shared people, the training rows and the held-out ones, each in a random order."""
    shuffled = Stream.public(seed, "split").permutation(count)
    held_out = min(round(_HELD_OUT_SHARE * count), MAX_SCORED_ROWS)
    return shuffled[held_out:], shuffled[:held_out]


def train(party: Party, model: Model, values: Floats, tick: Tick, *, opens_scores: bool) -> None:
    """Trains the model on this party's `values` of the training rows, judges it, and saves its part."""
    family, rows, outcome = family_of(model.setup), model.rows, model.aligned.outcome
    training, held_out = (
        Examples(own, model.schema.encode) for own in (values, rows.table.values[rows.held_out])
    )
    if outcome:
        outcomes = rows.outcomes[rows.training]
        labels = outcome.labels(outcomes, clip=True)
        training = Examples(values, model.schema.encode, labels.__getitem__, ~np.isnan(outcomes))
    own = family.train(party, model, training, tick)
    outputs = family.predictor({party.side: own}, party.engine, party.peer).predict(
        held_out, lambda _: tick(1)
    )
    hers = None
    if outcome:
        hers = outcome, rows.outcomes[rows.held_out], family.alone(own, training, held_out, lambda _: tick(1))
    trained, score = judge_model(party.engine, model.setup, outputs, hers, opens_scores=opens_scores)
    if outcome and outcome.classes:
        seen, unseen = (rows.outcomes[rows.with_outcome(part)] for part in (rows.training, rows.held_out))
        baseline = float(np.mean(unseen == np.bincount(seen.astype(np.int64)).argmax()))
        trained = trained.model_copy(update={"baseline": baseline})
    warnings = alices_warnings(model, trained) if outcome else ()
    model.save("train", trained.model_copy(update={"warnings": warnings}), own | {"held_out_score": score})


def generate(party: Party, model: Model, tick: Tick, *, opens_scores: bool) -> None:
    """Trains the generator, and draws Bob's columns of the synthetic rows, which open to him alone."""
    setup, rows, schema, is_bob = model.setup, model.rows, model.synthetic_schema, party.side == "bob"
    if is_bob or setup.preparation.generator == "independent":  # Alice then enters blanks
        real = rows.table.values if is_bob else np.full((len(rows.outcomes), len(schema.columns)), np.nan)
        synthetic = np.zeros((setup.synthetic_rows, len(schema.columns))) + (0 if is_bob else np.nan)
    else:
        real, synthetic = rows_with_outcomes(party.state, model), model.synthetic

    def examples(part: Ints) -> Examples:
        labels = (lambda at: generator_labels(schema, real[part[at]])) if is_bob else None
        return Examples(real[part], schema.encode, labels)

    generator = family_of(setup).train_generator(
        party, model, examples(rows.training), lambda done: tick(_FITTING_SHARE * done)
    )
    outputs = generator.predict(examples(rows.held_out), lambda _: tick(_FITTING_SHARE))
    labels = generator_labels(schema, real[rows.held_out]) if is_bob else None
    scores = (
        open_column_scores(party.engine, setup, outputs, labels) if opens_scores else (None,) * len(setup.bob)
    )
    draws = draw_columns(
        generator,
        party.engine,
        setup,
        Examples(synthetic, schema.encode),
        (outputs, labels),
        Stream(party.state.key("generator noise", *draw_context(model))),
        lambda done: tick(1 - (1 - _FITTING_SHARE) * (1 - done)),
    )
    for at, drawn in enumerate(draws):
        if is_bob:
            column, cells = schema.columns[at], real[rows.training, at]
            synthetic[:, at] = to_cells(column, drawn, cells, is_sampled=setup.is_sampled)
    model.save(
        "generate", Generated(scores=scores), {"values": repair_rows(schema, synthetic)} if is_bob else None
    )


def draw_context(model: Model) -> tuple[str, ...]:
    """Keys a party's synthetic draws, so that they repeat when this model is resumed, and in no other.

    With the same noise in two models, Bob could change a cell and subtract it. With the same synthetic rows
    at Alice, he could average it out. `regress` has no noise to lose.
    """
    return (model.manifest.inputs, model.id) if model.setup.is_sampled else (model.manifest.inputs,)
