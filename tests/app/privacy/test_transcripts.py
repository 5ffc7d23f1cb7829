"""All that each party receives in a whole sealed run, against the list of what it may learn.

MPyC's own stream is checked for its size only.
"""

import numpy as np
import pytest

from scfe.rehearsal import Rehearsal
from scfe_helper.server import ANNOUNCEMENTS
from scfe_joint.protocol.job_context import Party
from scfe_mpc.dealer import correlated_randomness
from scfe_mpc.dealer.engine_with_dealer import SharedEngine
from scfe_mpc.pseudorandom_stream import Stream
from tests.support.rehearsals import BOBS_COLUMNS, in_threads, people
from tests.support.shares import run_shared
from tests.support.transcripts import PAIRS, Transcript, has_repeats, looks_uniform

ROWS, SHARED, SYNTHETIC, K = 150, 144, 100, 4
ALICES_COLUMNS = 4
CLASSES = ["grade-low", "grade-middle", "grade-high"]
ASKED = ["person-0010", "person-0011", "person-0012"]
NETWORK = {"layers": [6], "epochs": 4, "batch_size": 56}
STUDY = {"synthesizer_epochs": 1, "synthetic_rows": SYNTHETIC, "donors": 4}
MODELS = {"wide": {}, "deep": {"network": NETWORK, "generator_network": NETWORK | {"epochs": 1}}}
FREE = {"age": {"change": "any"}, "joined": {"change": "any"}}
"""Or no synthetic row could win."""
ABOUT_WINNERS = {"winners' predictions", "winners' values"}
RANKING = {"MpycBytes", "MpycDone", "Bye"}


def record(folder, model, seed, goals, columns):
    frame = people(ROWS, seed, CLASSES)
    frame = frame.assign(id="person-" + frame.id, plan="plan-" + frame.plan, region="region-" + frame.region)
    rehearsal = Rehearsal.create(
        folder,
        frame.drop(columns=BOBS_COLUMNS)[:-3],
        frame[["id", *BOBS_COLUMNS]][3:],
        id="id",
        target="score",
        alice_settings={"study": STUDY | MODELS[model] | {"model": model}, "columns": columns["alice"]},
        bob_settings={"columns": columns["bob"]},
    )
    transcript = Transcript()
    with pytest.MonkeyPatch.context() as patch:
        for side, supply in (
            ("alice", correlated_randomness.AliceSupply),
            ("bob", correlated_randomness.BobSupply),
        ):

            def random(self, shape, *, xor=False, side=side, draw=supply.random):
                words = draw(self, shape, xor=xor)
                transcript.masks[side].append(words.flatten())
                return words

            patch.setattr(supply, "random", random)

        def mask_own(self, owner, values, send=SharedEngine.mask_own):
            masked = send(self, owner, values)
            if self._peer and self._peer.name != owner:
                transcript.masks[owner].append(masked.mask.flatten())
                transcript.one_way.add(masked.difference.tobytes())
            return masked

        def open_winners(self, *arguments, rank=Party.open_winners, **options):
            transcript.ranked[self.side].append(rank(self, *arguments, **options))
            return transcript.ranked[self.side][-1]

        patch.setattr(SharedEngine, "mask_own", mask_own)
        patch.setattr(Party, "open_winners", open_winners)
        with in_threads(rehearsal, transcript.observers) as alice:
            alice.prepare()
            predictions = alice.predict(ASKED)
            for candidates in ("sparse", "pool"):
                (found,) = alice.explain(
                    ASKED[0], goals(predictions[0]), k=K, candidates=candidates, constraints=FREE
                )
                transcript.winners[candidates] = len(found.counterfactuals)
            alice.attribute(ASKED[0])
            alice.refresh()
    return transcript


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    return request.param


@pytest.fixture(scope="module")
def run(tmp_path_factory, model):
    def a_little_less(own):
        return f"{own.prediction}:..{own.probabilities[own.prediction] - 0.001:.5f}"

    return record(tmp_path_factory.mktemp("run"), model, 0, a_little_less, {"alice": {}, "bob": {}})


@pytest.fixture(scope="module")
def other_run(tmp_path_factory, model):
    """The same shapes, with other cells, other constraints, and a goal that leaves no winner.

    The same columns may change, since that is told to the peer and sizes the search.
    """
    columns = {"alice": {"age": {"min": 30}}, "bob": {"income": {"max": 60, "weight": 3}}}
    return record(tmp_path_factory.mktemp("other"), model, 1, lambda own: own.prediction, columns)


def test_each_party_gets_only_the_listed_messages(run):
    both = RANKING | {"Block", "OwnChangeableColumns", "Disclosure", "Summaries"}
    replies = {"Resume", "Granted", "Saved"}
    assert run.kinds("alice", "bob") == both | replies | {"Ready", "AlignAccept", "BobColumns"}
    requests = {"Prepare", "Predict", "Explain", "Attribute", "Refresh", "AskedIds", "NextPass", "Commit"}
    assert run.kinds("bob", "alice") == both | requests | {
        "Ready",
        "Matching",
        "AlignOffer",
        "SharedIds",
        "AliceColumns",
    }
    assert run.kinds("alice", "helper") == RANKING | {"StreamKey"}
    assert run.kinds("bob", "helper") == RANKING | {"StreamKey", "Corrections"}
    for receiver, sender in PAIRS:
        with_body = {frame.kind for frame in run.frames[receiver, sender] if frame.body}
        assert with_body == {"Block", "MpycBytes"}


def aggregates(model):
    """Two bits, and for a Split-NN whether it diverged. A rehearsal also allows the scores: accuracy,
    AUC, and one for each of Bob's columns."""
    opened = {"score checks": [(2,)], "score": [(1,)] * (2 + len(BOBS_COLUMNS))}
    return opened | ({"divergence": [(1,)]} if model == "deep" else {})


def test_only_the_listed_values_open_to_alice(run, model):
    assert min(run.winners.values()) > 0
    assert run.shapes("alice", "bob") == aggregates(model) | {
        "Bob's encrypted IDs": [(ROWS - 3, 33)] * 2,
        "Bob's answers": [(ROWS - 3, 33)] * 2,
        "statuses": [(len(ASKED),)] + [(1,)] * 3,
        "predictions": [(len(ASKED), len(CLASSES) + 1)] + [(1, len(CLASSES) + 1)] * 3,  # and the decision
        "winners' predictions": [
            (run.winners["sparse"], len(CLASSES) + 1),  # and whether each is sure
            (run.winners["pool"], len(CLASSES)),
        ],
        "winners' values": [(run.winners["sparse"], ALICES_COLUMNS)],
        "attributions": [(ALICES_COLUMNS + 1,)],
    }


def test_only_the_listed_values_open_to_bob(run, model):
    assert run.shapes("bob", "alice") == {
        "Alice's blinded IDs": [(ROWS - 3, 33)] * 2,
        "sample": [(SYNTHETIC,)] * 4,
        "ids": [(len("\n".join(ASKED)),)] + [(len(ASKED[0]),)] * 3,
        "winners' values": [(run.winners["sparse"], len(BOBS_COLUMNS))],
        "attributions": [(len(BOBS_COLUMNS) + 1,)],
    }


@pytest.mark.parametrize("side", ["alice", "bob"])
def test_the_ranking_opens_places_among_the_finalists_for_sparse_and_the_synthetic_rows_for_pool(run, side):
    sparse, pool = run.ranked[side]
    # The finalists reach MPyC unsorted, so it opens the winners' places, as the threat model says.
    assert len(sparse) == len(set(sparse)) == run.winners["sparse"]
    assert set(sparse) <= set(range(K + 8))
    assert len(pool) == run.winners["pool"]
    assert pool != list(range(len(pool)))


def test_no_label_goal_or_unshared_id_is_sent(run):
    unshared = [f"person-{number:04d}" for number in (0, 1, 2, ROWS - 3, ROWS - 2, ROWS - 1)]
    for (receiver, sender), frames in run.frames.items():
        sent = b"".join(frame.header + frame.body for frame in frames)
        for text in ["grade-", "plan-basic", "plan-plus", "plan-pro", "region-", *unshared]:
            assert text.encode() not in sent
        assert (b"person-" in sent) == ((receiver, sender) == ("bob", "alice"))


def test_winners_are_told_by_direction_alone(run):
    for pair in PAIRS:
        told = [
            c for frame in run.frames[pair] if frame.kind == "Disclosure" for c in frame.fields["changes"]
        ]
        assert told
        assert all(change.keys() == {"column", "direction", "to"} and change["to"] is None for change in told)
        assert not any(frame.fields["columns"] for frame in run.frames[pair] if frame.kind == "Summaries")


def test_the_rest_looks_uniform(run):
    corrections = [f.body for f in run.frames["bob", "helper"] if f.kind == "Corrections"]
    assert looks_uniform([np.frombuffer(body, np.int64) for body in corrections])
    for arrays in (run.masked("alice", "bob"), run.masked("bob", "alice"), *run.combined()):
        assert sum(map(len, arrays)) > 100_000
        assert looks_uniform(arrays)


def test_no_mask_is_used_twice(run, other_run):
    for receiver, sender in PAIRS:
        sent, masks = run.masked(receiver, sender), run.masks[sender]
        assert sum(map(len, sent)) == sum(map(len, masks))
        assert not has_repeats(sent)
    assert not has_repeats(run.masks["alice"] + run.masks["bob"])
    frames = [frame for one in (run, other_run) for link in one.frames.values() for frame in link]
    keys = [frame.body for frame in frames if frame.kind == "StreamKey"]
    assert len(set(keys)) == len(keys) == 2 * 2 * 6  # runs, parties, jobs


def test_the_helper_hears_shapes_only(run, other_run):
    for sender in ("alice", "bob"):
        assert RANKING < run.kinds("helper", sender) <= RANKING | {kind.__name__ for kind in ANNOUNCEMENTS}
        one, other = (
            [frame for frame in own.frames["helper", sender] if frame.kind != "MpycBytes"]
            for own in (run, other_run)
        )
        assert one == other
        assert not any(frame.body for frame in one)


def test_sizes_do_not_depend_on_the_values(run, other_run):
    """The winners are released, so their number may show. MPyC cuts its stream as time allows."""
    assert max(other_run.winners.values()) == 0

    def sizes(frames):
        released = [f for f in frames if f.kind == "Disclosure" or f.purpose in ABOUT_WINNERS]
        ranking = [f for f in frames if f.kind == "MpycBytes"]
        left_out = set(map(id, released + ranking))
        rest = [(f.kind, len(f.header), len(f.body)) for f in frames if id(f) not in left_out]
        return rest, sum(len(frame.body) for frame in ranking)

    assert len(run.frames) == 6
    for link, frames in run.frames.items():
        assert sizes(frames) == sizes(other_run.frames[link]), link


class Restarting(Stream):
    def __init__(self, key):
        self._key = key

    def words(self, *shape):
        return Stream(self._key).words(*shape)


class Narrow(Stream):
    def words(self, *shape):
        return super().words(*shape) >> 8


@pytest.mark.parametrize(
    ("stream", "is_uniform", "repeats"),
    [(Stream, True, False), (Narrow, False, False), (Restarting, None, True)],
)
def test_the_checks_catch_a_faulty_dealer(monkeypatch, stream, is_uniform, repeats):
    def square_twice(engine, share):
        return engine.multiply(share, share) + engine.multiply(share, share)

    monkeypatch.setattr(correlated_randomness, "Stream", stream)
    transcript = Transcript()
    run_shared(square_twice, np.arange(2000), observers=transcript.observers)
    sums, _ = transcript.combined()
    assert has_repeats(sums) == repeats
    assert is_uniform in (None, looks_uniform(sums))
