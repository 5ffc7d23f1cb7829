"""Every computation on shares, pinned. A change that fails here needs a new PROTOCOL_VERSION.

`python -m tests.release.test_share_vectors` pins them all anew.
"""

import inspect
import itertools
import json
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from scfe_core import randomness
from scfe_core.wire.tls import PROTOCOL_VERSION
from scfe_joint.attribution.shares.shapley_values import ShapleyValues
from scfe_joint.data.linkage.shares.same_person import SamePerson
from scfe_joint.families.common.shares.ensemble_training import Prior
from scfe_joint.families.common.shares.generator_regression import (
    BoundedOutputs,
    Chunk,
    ColumnSizes,
    Regression,
    WeightedSums,
)
from scfe_joint.families.deep.shares.network_layout import Layout
from scfe_joint.families.deep.shares.split_net_training import Batch, DivergenceCheck, Inference, Training
from scfe_joint.families.scorecard.shares.score_points import ScorecardInference, ScorecardShape
from scfe_joint.families.scorecard.shares.training import Mixed, ScorecardTraining
from scfe_joint.families.wide.shares.top_model import FACTORS, TopInference, TopInputs, TopShape
from scfe_joint.families.wide.shares.top_model_training import TopTraining
from scfe_joint.goal.shares.decision_check import DecisionCheck
from scfe_joint.goal.shares.goal_check import GoalCheck, Margins
from scfe_joint.goal.shares.goal_inequalities import blank_goal
from scfe_joint.goal.shares.personal_goal import GoalInput, PersonalGoal, RelativeBounds
from scfe_joint.model.shares.logits_to_outputs import InverseLink
from scfe_joint.model.shares.output_heads import Head
from scfe_joint.model.shares.sgd_schedule import Schedule
from scfe_joint.notice.shares.reason_codes import ReasonCodes
from scfe_joint.notice.shares.reason_names import ReasonNames
from scfe_joint.search.shares.candidate_layout import STEPS, CandidateShape
from scfe_joint.search.shares.combine_changes import CombinationSearch
from scfe_joint.search.shares.finalists import Finalists
from scfe_joint.search.shares.option_order import OptionOrder
from scfe_joint.search.shares.pool_finalists import Sieve
from scfe_joint.search.shares.pruning import FinalistCheck
from scfe_joint.training.shares.metrics import Accuracy, Auc, ScoreCheck, SquaredError
from scfe_joint.training.shares.synthetic_sampling import Deviation, DrawChoice, DrawValue
from scfe_joint.validation.shares.effect_curves import EffectCurve, TrendCheck
from scfe_joint.validation.shares.metric_sums import MetricSums
from scfe_mpc.computation_task import Task
from scfe_mpc.fixed_point import zeros
from scfe_mpc.pseudorandom_stream import Stream
from tests.joint.notice.test_scorecard_reasons import VALUES, scorecard_notices
from tests.release.test_wire_vectors import all_messages, digest
from tests.support.shares import run_shared

VECTORS = Path(__file__).with_name(f"transcripts-{PROTOCOL_VERSION}.json")
HEADS = (Head(kind="value", sees=0, has_gaps=True), Head(kind="choice", size=3, sees=1))
LAYOUT = Layout(alice_width=2, bob_width=1, columns=3, hidden=(4, 2), heads=HEADS, label_owner="bob")
TOP = TopShape(alice=3, bob=32, products=2, classes=2)
ONE_HOT = np.eye(3, dtype=np.int64)[[0, 1, 2, 1, 0, 0]]


def signed(*shape):
    """Fixed-point numbers from -1 to 1."""
    return Stream.public(0, f"vectors {shape}").words(*shape) >> 47


def positive(*shape):
    return np.abs(signed(*shape))


def private():
    return Stream.public(0, "private")


def training(engine, weights, inputs, labels):
    task = Training(layout=LAYOUT, schedule=Schedule(steps=2, batch_size=5, peak_rate=0.25, decay=0.125))
    return task.run(engine, weights, [Batch(inputs, labels, labels)] * 2)[0]


def held_by(owner, engine, share):
    """As an input that one party holds whole."""
    return engine.open(share, "input", (owner,))


def halves(engine, hers, his):
    return [
        TopInputs(*np.hsplit(held_by(o, engine, own), [-FACTORS]))
        for o, own in (("alice", hers), ("bob", his))
    ]


CARD = ScorecardShape(alice=(2,), bob=(1, 2), classes=2)


def top_training(engine, hers, his, labels):
    prior = Prior(zeros(TOP.width, 1), engine.constant(np.full((TOP.width, 1), 99)), zeros(TOP.width, 1))
    return TopTraining(shape=TOP, rows=6).run(
        engine, *halves(engine, hers, his), labels, engine.constant([1, 1, 0, 1, 1, 1]), prior
    )


def scorecard_training(engine, hers, his, of_hers, of_his):
    task = ScorecardTraining(shape=CARD, rows=6)
    prior = task.no_prior()._replace(penalty=engine.constant(np.full((6, 1), 99)))
    halves = (
        Mixed(*(held_by(side, engine, part) for part in own))
        for side, own in (("alice", (hers, of_hers)), ("bob", (his, of_his)))
    )
    return task.run(engine, *halves, engine.constant(ONE_HOT[:, :1] << 16), engine.constant([1] * 6), prior)


def top_inference(engine, weights, hers, his):
    return TopInference(shape=TOP, rows=6).run(engine, weights, *map(np.hstack, halves(engine, hers, his)))


def regression(engine, hers, his):
    columns = (ColumnSizes(targets=1, inputs=2), ColumnSizes(targets=2, inputs=0))
    chunk = Chunk(held_by("alice", engine, hers), held_by("bob", engine, his))
    return np.vstack(Regression(rows=6, features=2, columns=columns).run(engine, [chunk]))


def weighing(engine, his, weights):
    return WeightedSums(owner="bob", rows=6, inputs=2, targets=3).run(
        engine, held_by("bob", engine, his), weights
    )


def combination_search(engine, weights, hers, his, goal):
    own = CandidateShape(columns=2, moves=2)
    task = CombinationSearch(shape=TOP, alice=own, bob=own, max_changes=3, widening=2, k=2)
    candidates = [
        blank._replace(
            inputs=held_by(owner, engine, inputs),
            is_usable=engine.constant(np.ones(4)),
            changes=engine.constant([[0, 0], [1, 0], [0, 1], [1, 1]]),
            words=inputs[..., :2],
        )
        for blank, owner, inputs in zip(task.blank_inputs(), ("alice", "bob"), (hers, his), strict=True)
    ]
    return np.concatenate(
        task.run(engine, weights, candidates, zeros(2), blank_goal(2).filled(goal)), axis=None
    )


def finalist_check(engine, outputs, goal):
    ones, changes = engine.constant(np.ones(4)), engine.constant(np.eye(4, 2))
    finalists = Finalists(
        ones,
        zeros(4),
        ones,
        ones,
        zeros(4),
        changes,
        outputs[:, 1],
        outputs,
        ones[:, None],
        outputs[0, 1],
        outputs[0, 1],
        zeros(3),
        outputs[0, 1],
    )
    task = FinalistCheck(finalists=4, undone=1, classes=2, columns=2)
    options, is_met = task.run(engine, finalists, blank_goal(2).filled(goal))
    return np.concatenate([*options, is_met], axis=None)


def reason_codes(engine, weights, hers, his, goal):
    inputs = [held_by("alice", engine, hers), held_by("bob", engine, his)]
    task = ReasonCodes(shape=TOP, alice=1, bob=1)
    return np.concatenate(task.run(engine, weights, inputs, zeros(2), blank_goal(2).filled(goal)))


def effect_curve(engine, weights, hers, his, contrast):
    inputs = {"alice": held_by("alice", engine, hers), "bob": held_by("bob", engine, his)}
    return EffectCurve(shape=TOP, owner="bob", points=2).run(engine, weights, inputs, contrast)


def personal_goal(engine, goals, relative, outputs):
    goal = GoalInput(*map(blank_goal(0).filled, goals), RelativeBounds(*np.split(relative, [2, 4, 5, 6, 7])))
    return PersonalGoal(classes=0).run(engine, goal, outputs).words


def validating(engine, outputs, truth):
    task, ones = MetricSums(rows=70, classes=2, cohorts=1, has_groups=False), np.ones((1, 70))
    hers = {"groups": ones, "edges": np.eye(70)[:, 20:40], "weights": ones * 2**22, "strata": ones[[0, 0]]}
    known = task.nothing_known()._replace(**{name: engine.constant(own) for name, own in hers.items()})
    return task.run(engine, outputs, known._replace(truth=truth))


_stream = Stream.public(0, "vectors")  # drawn from by the first two entries, in their order
COMPUTATIONS = {
    # A task's name, perhaps with a variant: (function(engine, *shares), *values).
    "Training": (
        training,
        _stream.words(LAYOUT.size) >> 32,
        _stream.words(5, 3) >> 47,
        _stream.words(5, 4) & 1,
    ),
    "Sieve": (Sieve(candidates=300, k=3).run, _stream.below(999, 300) << 16, _stream.below(50, 300)),
    "Inference": (
        Inference(layout=LAYOUT, rows=5, first_head=0, stop_head=2).run,
        signed(LAYOUT.size),
        signed(5, 3),
    ),
    "SquaredError": (SquaredError(rows=6).run, signed(6), positive(6), signed(6) >> 1),
    "Accuracy": (Accuracy(rows=6, classes=3).run, positive(6, 3), ONE_HOT),
    "Auc": (lambda engine, outputs: Auc(rows=6, classes=3).run(engine, outputs, ONE_HOT), positive(6, 3)),
    "Auc of two classes": (
        lambda engine, outputs: Auc(rows=6, classes=2).run(engine, outputs, ONE_HOT[:, :2]),
        positive(6, 2),
    ),
    "SamePerson": (
        SamePerson(rows=3, keys=2, words=1).run,
        np.array([[5, 0], [-1, 1], [0, 0]]),
        np.ones((3, 1), np.int64),
        np.arange(6).reshape(3, 2),
    ),
    "ScoreCheck": (ScoreCheck().run, signed(1), signed(2)),
    "DivergenceCheck": (lambda *own: [DivergenceCheck().run(*own)], zeros(1), signed(1) << 2),
    "Deviation": (lambda engine, outputs: Deviation(rows=6).run(engine, outputs, None), signed(6)),
    "DrawValue": (
        lambda engine, means: DrawValue(rows=6).run(engine, means, engine.constant([1 << 15]), private()),
        signed(6),
    ),
    "DrawChoice": (
        lambda engine, weights: DrawChoice(rows=6, size=3, takes_likeliest=False).run(
            engine, weights, private()
        ),
        positive(6, 3),
    ),
    "DrawChoice of the likeliest": (
        lambda engine, weights: DrawChoice(rows=6, size=3, takes_likeliest=True).run(
            engine, weights, private()
        ),
        np.maximum(positive(6, 3), ONE_HOT << 16),
    ),
    "GoalCheck": (
        lambda engine, outputs, *margins: GoalCheck(rows=6, outputs=3).run(
            engine, outputs, Margins(*margins)
        ),
        positive(6, 3),
        signed(3, 3),
        signed(3) << 14,
    ),
    "ShapleyValues": (
        lambda engine, *shares: ShapleyValues(rows=6, outputs=3, columns=2).run(
            engine, *shares, signed(2, 6) << 16
        ),
        np.maximum(positive(6, 3), ONE_HOT << 16),
        ONE_HOT[1],
    ),
    "ShapleyValues a value": (
        lambda engine, *shares: ShapleyValues(rows=6, outputs=1, columns=2).run(
            engine, *shares, signed(2, 6) << 16
        ),
        signed(6, 1),
        [1],
    ),
    "TopTraining": (top_training, signed(6, 35) >> 8, signed(6, 64) >> 8, ONE_HOT[:, :1] << 16),
    "ScorecardTraining": (
        scorecard_training,
        signed(6, 3) >> 8,
        signed(6, 3) >> 8,
        signed(3, 3),
        signed(4, 3),
    ),
    "ScorecardInference": (
        lambda engine, weights, hers, his: ScorecardInference(shape=CARD, rows=6).run(
            engine, weights, held_by("alice", engine, hers), held_by("bob", engine, his)
        ),
        signed(6, 5),
        signed(6, 2),
        signed(6, 3),
    ),
    "ScorecardNotices": (scorecard_notices, *VALUES),
    "TopInference": (top_inference, signed(*TOP.stored_shape), signed(6, 43) >> 8, signed(6, 64) >> 8),
    "CombinationSearch": (
        combination_search,
        signed(*TOP.stored_shape),
        signed(4, STEPS, 43) >> 8,
        signed(4, STEPS, 64) >> 8,
        np.sign(signed(len(blank_goal(2).words))),
    ),
    "InverseLink": (InverseLink(rows=6, classes=2).run, signed(6, 1)),
    "FinalistCheck": (finalist_check, positive(4, 2, 2), np.sign(signed(len(blank_goal(2).words)))),
    "Regression": (regression, signed(6, 2) >> 1, signed(6, 5) >> 1),
    "MetricSums": (validating, np.maximum(positive(70, 2), [0, 1 << 16]), positive(1, 70) % 2),
    "WeightedSums": (weighing, signed(6, 2), signed(2, 3)),
    "BoundedOutputs": (
        BoundedOutputs(rows=6, values=1, classes=2, lifts_likeliest=True).run,
        signed(6, 3) << 15,
    ),
    "OptionOrder": (
        OptionOrder(finalists=3, k=2, width=2).run,
        [5, 1, 3],
        [1, 1, 0],
        signed(3, 2),
        signed(2),
    ),
    "ReasonCodes": (
        reason_codes,
        signed(*TOP.stored_shape),
        signed(5, 43) >> 8,
        signed(5, 64) >> 8,
        np.sign(signed(len(blank_goal(2).words))),
    ),
    "EffectCurve": (effect_curve, signed(*TOP.stored_shape), signed(32, 43) >> 8, signed(64, 64) >> 8, [3]),
    "TrendCheck": (TrendCheck(rows=6, columns=4).run, signed(4, 6), signed(6)),
    "DecisionCheck": (
        lambda engine, outputs, *margins: DecisionCheck(rows=6, outputs=1).run(
            engine, outputs, Margins(*margins), engine.constant([0, 1, 2, 0, 0, 0])
        ),
        signed(6, 1),
        [[1, -1]],
        [1 << 15, 1 << 14],
    ),
    "PersonalGoal": (personal_goal, signed(2, len(blank_goal(0).words)), signed(8), signed(1)),
    "ReasonNames": (
        ReasonNames(rows=1, columns=3).run,
        [0],
        [[1, 1, 0, 0]],
        [[1, 0, 0, 0]],
        [[1, 2, 0]],
        [[3, 0, 0, 0]],
    ),
}


def transcript(function, *values):
    """All that Alice and Bob receive, and the sum of what they return, when the helper's keys are fixed."""
    received, keys = {}, itertools.count()

    def fixed_keys(size, purpose, state):
        return (
            bytes([next(keys)]) * size
            if purpose == "helper key"
            else randomness.from_os(size, purpose, state)
        )

    def observer(receiver):
        return lambda sender, frame: received.setdefault(sender + receiver, []).append(
            frame.header + frame.body
        )

    with mock.patch.object(randomness, "source", fixed_keys):
        result = run_shared(function, *values, observers={name: observer(name) for name in ("alice", "bob")})
    return {
        "received": digest(*(frame for link in sorted(received) for frame in received[link])),
        "result": digest(json.dumps(np.asarray(result).tolist()).encode()),
    }


@pytest.mark.parametrize("name", COMPUTATIONS)
def test_a_transcript_is_as_pinned(name):
    assert transcript(*COMPUTATIONS[name]) == json.loads(VECTORS.read_text())[name]


def test_every_task_has_a_vector_and_none_was_dropped():
    tasks = [kind for kind in all_messages() if issubclass(kind, Task) and not inspect.isabstract(kind)]
    assert {kind.__name__ for kind in tasks} <= set(COMPUTATIONS)
    assert set(json.loads(VECTORS.read_text())) == set(COMPUTATIONS)


if __name__ == "__main__":
    transcripts = {name: transcript(*own) for name, own in COMPUTATIONS.items()}
    VECTORS.write_text(json.dumps(transcripts, indent=1) + "\n")
