"""Alice is told once whether training diverged, whichever network did."""

import pytest

from scfe_core.errors import TrainingError
from scfe_joint.families.deep.shares import split_net_training
from scfe_mpc.dealer.engine_with_dealer import SharedEngine
from tests.support.rehearsals import in_threads, people, quick_rehearsal

NETWORK = {"layers": [4], "epochs": 3, "batch_size": 32}


@pytest.mark.parametrize(
    "cause",
    ["alice", pytest.param("bob", marks=pytest.mark.slow), pytest.param("score", marks=pytest.mark.slow)],
)
def test_each_cause_fails_prepare_with_the_same_one_bit(tmp_path, monkeypatch, cause):
    """The model's labels are Alice's, and the generator's are Bob's."""
    is_sound = split_net_training._is_sound
    monkeypatch.setattr(
        split_net_training, "_is_sound", lambda *own: is_sound(*own) * int(own[1].label_owner != cause)
    )
    opened, real_open = [], SharedEngine.open

    def noting(engine, share, purpose, *to):
        opened.append((purpose, share.size))
        return real_open(engine, share, purpose, *to)

    monkeypatch.setattr(SharedEngine, "open", noting)
    monkeypatch.setattr(split_net_training, "LOWEST_SCORE", 2 if cause == "score" else -3)
    study = {"network": NETWORK, "generator_network": NETWORK, "synthetic_rows": 100}
    policy = {"policy": {"allow_validation": False}}
    rehearsal = quick_rehearsal(tmp_path, people(200), study=study, bob_settings=policy)
    with in_threads(rehearsal) as alice:
        with pytest.raises(TrainingError, match="diverged"):
            alice.prepare()
        assert not alice.models()
    assert set(opened) == {("score checks", 2), ("divergence", 1)}
    assert opened.count(("divergence", 1)) == opened.count(("score checks", 2))  # once at each node
