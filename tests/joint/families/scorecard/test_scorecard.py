"""The scorecard, from its curves to every job that uses a model."""

import numpy as np
import pytest

from scfe import Alice, Rehearsal, open_notice, person_code
from scfe_core.config.loading import load_config
from scfe_core.config.node_configs import AliceConfig, BobConfig
from scfe_core.errors import InputError
from scfe_joint.families.common.shares.ensemble_training import Prior
from scfe_joint.families.scorecard.family import Scorecard
from scfe_joint.model.predictor_interfaces import Examples
from scfe_joint.model.shares.candidate_scorer_interface import LOGIT_BITS, STORED_BITS
from scfe_mpc.engine_interface import BOTH, ClearEngine
from scfe_mpc.fixed_point import from_fixed
from tests.support.rehearsals import BOBS_COLUMNS, edit_config, in_threads, people
from tests.support.shares import run_as_pair, run_shared
from tests.support.wide import Watchful

STUDY = {"model": "scorecard", "synthetic_rows": 200, "synthesizer_epochs": 2, "donors": 4}


def rehearse(folder, frame, alice=None, bob=None, bobs_columns=BOBS_COLUMNS, **options):
    return Rehearsal.from_frame(
        folder,
        frame,
        target="score",
        bob=bobs_columns,
        id="id",
        alice_settings={"study": STUDY} | (alice or {}),
        bob_settings=bob,
        **options,
    )


@pytest.fixture(scope="module")
def rehearsal(tmp_path_factory):
    """The score is low for young and old. `visits` has a code that is worth more than any number of them."""
    frame, rng = people(900), np.random.default_rng(1)
    is_coded = rng.random(900) < 0.1
    frame["score"] += 2 * frame.visits.fillna(0) * ~is_coded + 45 * is_coded - (frame.age - 50) ** 2 / 40
    frame.loc[is_coded, "visits"] = -9
    frame.loc[::4, "score"] = np.nan
    hers = {"rooms": {"change": "any"}, "plan": {"effect": "lowers", "order": ["basic", "plus", "pro"]}}
    his = {"visits": {"effect": "raises", "codes": [-9]}, "income": {"change": "any"}}
    rehearsal = rehearse(tmp_path_factory.mktemp("scorecard"), frame, {"columns": hers}, {"columns": his})
    with in_threads(rehearsal) as alice:
        rehearsal.prepared = alice.prepare()
    return rehearsal


def curve(twin, name, cells):
    """The prediction for one person, as one column takes these values."""
    rows = np.tile(twin.people.values[0], (len(cells), 1))
    rows[:, twin.people.position(name)] = cells
    return twin.numbers(rows)[:, 0]


def test_it_learns_a_bent_curve_and_beats_alice_alone(rehearsal):
    prepared = rehearsal.prepared
    assert prepared.kind == "scorecard" and prepared.score > 0.85 and prepared.beats_alice_alone
    young, middle, old = curve(rehearsal._twin(), "age", [21, 50, 79])
    assert (middle - young, middle - old) == pytest.approx((21, 21), abs=7)


def test_an_effect_holds_even_against_the_data_and_a_code_stands_outside_it(rehearsal):
    twin = rehearsal._twin()
    *visits, coded, blank = curve(twin, "visits", [*np.arange(0, 30, 0.5), -9, np.nan])
    assert (np.diff(visits) >= 0).all() and visits[24] > visits[0] + 10
    assert coded > visits[-1] and blank < visits[10]
    assert (np.diff(curve(twin, "plan", [0, 1, 2])) <= 0).all()


@pytest.mark.parametrize("run", [run_shared, run_as_pair])
def test_the_points_add_up_to_the_logit_exactly_and_average_to_nothing(rehearsal, run):
    twin = rehearsal._twin()
    scorer, values = twin.predictor, twin.rows.values
    encoded = np.hsplit(twin.schema.encode(values), [twin.setup.width("alice")])
    inputs = [scorer.inputs(side, own) for side, own in zip(BOTH, encoded, strict=True)]

    def points(engine, weights):
        def own(side, array):
            peer = getattr(engine, "_peer", None)
            return array * (isinstance(engine, ClearEngine) or (peer is not None and peer.name != side))

        def of(side, part, span=slice(None)):
            only = np.zeros_like(part)
            only[:, span] = part[:, span]
            return scorer.shape.points(engine, side, own(side, only), weights).sum(axis=1)

        parts = zip(BOTH, inputs, strict=True)
        columns = [of(side, part, span) for side, part in parts for span in scorer.shape.spans(side)]
        return np.column_stack([np.full(len(values), weights[0].sum() << 16), *columns, of("bob", inputs[1])])

    found = run(points, scorer.shared_weights)
    assert np.array_equal(found, points(ClearEngine(), scorer.shared_weights))
    base_and_columns, of_bob = found[:, :-1], found[:, -1]
    assert np.array_equal(of_bob, base_and_columns[:, 1 + len(twin.setup.alice) :].sum(axis=1))
    logits = ClearEngine().truncate(base_and_columns.sum(axis=1), STORED_BITS)
    assert np.array_equal(logits, twin.outputs(values)[:, 0])
    assert np.abs(from_fixed(base_and_columns[:, 1:], LOGIT_BITS).mean(axis=0)).max() < 0.03


def test_every_job_works_with_it(rehearsal, tmp_path):
    twin = rehearsal._twin()
    with in_threads(rehearsal) as alice:
        (predicted,) = alice.predict("0001")
        (explained,) = alice.explain("0001", "+5%..", k=3)
        (issued,) = alice.notice("0001", "+5%..", out=tmp_path, k=3)
        (attributed,) = alice.attribute("0001")
        validation = alice.validate()
    edit_config(rehearsal, "alice", timeout=1)
    with Alice(rehearsal.config("alice"), progress=False) as alice:
        (alone,) = alice.predict("0001", fall_back=True)
    assert predicted.prediction == twin.numbers(twin.people.values[[twin.people.row_of["0001"]]])[0, 0]
    assert explained.counterfactuals and attributed.prediction == pytest.approx(predicted.prediction)
    assert open_notice(issued.file, person_code(rehearsal.config("bob"), "0001")).counterfactuals
    assert validation.joint == pytest.approx(rehearsal.prepared.score, abs=0.01)
    assert validation.alice_alone == pytest.approx(rehearsal.prepared.alice_alone, abs=0.01)
    assert alone.fell_back and abs(alone.prediction - predicted.prediction) < 40
    assert len(rehearsal.synthetic()) == 200


@pytest.mark.slow
def test_without_a_helper_it_equals_the_clear_twin_and_nothing_overflows(tmp_path):
    frame = people(150, classes=["low", "high"])[["id", "rooms", "income", "score"]]
    frame.loc[:2, "income"] = 1e12
    rehearsal = rehearse(tmp_path, frame, bobs_columns=["income"], helper=False)
    with in_threads(rehearsal) as alice:
        assert alice.prepare().beats_alice_alone
    twin = rehearsal._twin()
    family, rows = Scorecard(twin.setup), twin.alice.rows
    labels = twin.outcome.labels(rows.outcomes[rows.training], clip=True).__getitem__
    hers, his = (
        family.local_part(
            side,
            load_config(rehearsal.config(side), kind),
            own.schema,
            Examples(own.rows.table.values[rows.training], own.schema.encode, own_labels),
            None,
            None,
        )
        for side, kind, own, own_labels in (
            ("alice", AliceConfig, twin.alice, labels),
            ("bob", BobConfig, twin.bob, None),
        )
    )
    prior = Prior(*map(np.add, hers.prior, his.prior))
    weights = family.task.run(Watchful(), hers.alices, his.bobs, hers.labels, hers.has_outcome, prior)
    assert np.array_equal(weights, twin.predictor.shared_weights)


def test_alice_may_hold_the_outcome_alone(tmp_path):
    with in_threads(rehearse(tmp_path, people(200)[["id", *BOBS_COLUMNS, "score"]])) as alice:
        assert alice.prepare().beats_alice_alone


def test_three_classes_are_refused_before_anyone_is_called(tmp_path):
    rehearsal = rehearse(tmp_path, people(100, classes=["low", "mid", "high"]))
    with Alice(rehearsal.config("alice")) as alice, pytest.raises(InputError, match="at most 2 classes"):
        alice.prepare()
