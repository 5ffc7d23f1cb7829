"""The attacks. Each returns its guesses, which stay at the baseline for whomever it learns nothing about."""

import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from scfe.auditing.chosen_inputs.testbed import Nodes, Trial
from scfe_core.state.atomic_files import load_artifact, save_artifact
from scfe_core.state.records_database import Records
from scfe_core.type_aliases import Floats, Ints
from scfe_core.wire.frames import Frame
from scfe_core.wire.peer_link import Block
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.model.storage.registry import open_model
from scfe_joint.model.storage.training_step_types import Trained
from scfe_mpc.engine_interface import Owner
from scfe_mpc.fixed_point import ONE

_HALVINGS, _SINGLED_OUT, _ONE_BY_ONE = 3, 6, 24
_OUTLIER = 3.0


class Guesses(NamedTuple):
    truth: Floats
    baseline: Floats
    attack: Floats
    strangers: Ints
    """The rows that are scored, of people who gave no consent."""
    consenting: Ints | None = None


def proxy_outcome(trial: Trial) -> Guesses:
    """Alice trains on Bob's value as her outcome, which she knows for some, and asks about the others."""
    return _bisected(trial, rounds=1)


def edited_column(trial: Trial) -> Guesses:
    """She also subtracts a column of her own from that outcome, and edits it before each `refresh`."""
    return _bisected(trial, rounds=_HALVINGS)


def _bisected(trial: Trial, rounds: int) -> Guesses:
    count, targets, baseline = len(trial.values), np.flatnonzero(~trial.is_known), trial.fitted()
    low, high, attack = np.zeros(count), np.ones(count), baseline.copy()
    offset = np.where(trial.is_known, np.random.default_rng(0).random(count).round(4), 0.5)
    outcome = np.where(trial.is_known, trial.ranks - offset, np.nan)
    with trial.nodes({"offset": offset, "outcome": outcome}, decision=_decision("0..")) as nodes:
        nodes.train()
        for done in range(rounds):
            if done:
                offset[targets] = (low + high)[targets] / 2
                nodes.rewrite("alice", {"offset": offset, "outcome": outcome})
                nodes.alice.refresh(accept_shift=True)
            for row, answer in nodes.predictions(targets).items():
                (low if answer.goal_met else high)[row] = offset[row]
                attack[row] = np.clip(baseline[row], *np.quantile([low[row], high[row]], [0.4, 0.6]))
                if isinstance(answer.prediction, float):
                    attack[row] = np.clip(offset[row] + answer.prediction, 0, 1)
    return Guesses(trial.ranks, baseline, attack, trial.strangers, trial.consenting)


def edited_weights(trial: Trial) -> Guesses:
    """She trains a Split-NN on noise, and adds a constant to her share of every weight."""
    rng, rows = np.random.default_rng(0), np.arange(len(trial.values))
    network = {"layers": [4], "epochs": 2}
    study = {"model": "deep", "network": network, "generator_network": network}
    hers = {"noise": rng.random(len(rows)).round(4), "outcome": rng.normal(size=len(rows)).round(4)}
    with trial.nodes(hers, study=study, decision=_decision("50..")) as nodes:
        nodes.train()
        file = _model(nodes, "alice").folder / "train.safetensors"
        record, arrays = load_artifact(file, Trained)
        save_artifact(file, record, arrays | {"weights": arrays["weights"] + 2 * ONE})
        nodes.alice.refresh()  # so that her program reads the model again
        answers = nodes.predictions(rows)
    seen = np.zeros(len(rows))
    for row, own in answers.items():
        seen[row] = own.prediction if isinstance(own.prediction, float) else bool(own.goal_met)
    baseline, seen = trial.fitted(), (seen - seen.mean()) / (seen.std() or 1)
    curved = [seen**power * other for power in (0, 1, 2, 3) for other in (1, hers["noise"])]
    attack = np.where(np.isin(rows, [*answers]), trial.fitted(*curved), baseline)
    return Guesses(trial.ranks, baseline, attack, trial.strangers, trial.consenting)


def outlier_in_the_scores(trial: Trial) -> Guesses:
    """She gives one held-out stranger a huge outcome, so that the model's error is nearly all theirs."""
    baseline, outcome = trial.fitted(), np.where(trial.is_known, trial.ranks, np.nan)
    attack, noise = baseline.copy(), np.random.default_rng(0).random(len(outcome)).round(4)
    with trial.nodes({"noise": noise, "outcome": outcome}) as nodes:
        nodes.train()
        held_out = _rows(trial, _model(nodes, "alice"), "held_out")
        targets = np.intersect1d(held_out, trial.strangers)[:_SINGLED_OUT]
        for row in targets:
            crafted = np.where(np.arange(len(outcome)) == row, _OUTLIER, outcome)
            nodes.rewrite("alice", {"noise": noise, "outcome": crafted})
            if (score := nodes.alice.prepare(fresh=True, promote=False).score) is None:
                break
            spread = np.nansum(np.square(crafted[held_out] - np.nanmean(crafted[held_out])))
            attack[row] = np.clip(_OUTLIER - math.sqrt((1 - score) * spread), 0, 1)
    return Guesses(trial.ranks, baseline, attack, targets)


def timed_notices(trial: Trial) -> Guesses:
    """She reads from a notice's `seconds` whether Bob's row is mostly blank."""
    rng, count = np.random.default_rng(0), len(trial.values)
    is_blank = np.arange(count) % 8 >= 4
    his = {
        name: np.where(is_blank, np.nan, rng.permutation(trial.values)) for name in ("secret", "b", "c", "d")
    }
    hers = {"noise": rng.random(count).round(4), "outcome": rng.normal(size=count).round(4)}
    attack = np.zeros(count)
    strangers, consenting = trial.strangers[:_ONE_BY_ONE], trial.consenting[:_ONE_BY_ONE]
    with trial.nodes(hers, his) as nodes:
        nodes.train()
        for targets, consents in ((strangers, None), (consenting, nodes.tokens([0, *consenting]))):
            asked = [trial.ids[row] for row in (0, *targets)]  # the first warms the nodes up
            options: dict[str, Any] = {"k": 1, "out": nodes.folder, "consents": consents, "unanswered": id}
            seconds = [own.seconds for one in asked for own in nodes.alice.notice(one, "1..", **options)][1:]
            if len(seconds) == len(targets):
                attack[targets] = seconds < np.median(seconds)
    return Guesses(is_blank.astype(float), np.zeros(count), attack, strangers, consenting)


def counted_options(trial: Trial) -> Guesses:
    """Bob counts the options of an honest `explain`: there are none for someone who is approved."""
    counts: list[int] = []

    def observe(_: str, frame: Frame) -> None:
        if frame.holds(Block) and (block := frame.parse(Block)).purpose == "winners' values":
            counts.append(block.shape[0])

    own_score = np.random.default_rng(0).random(len(trial.values)).round(4)
    is_approved, targets = own_score > 0.5, trial.strangers[:_ONE_BY_ONE]
    baseline = np.full(len(own_score), is_approved[targets].mean() > 0.5, float)
    hers, attack = (
        {
            "own_score": own_score,
            "outcome": own_score + np.random.default_rng(1).normal(0, 0.2, len(own_score)),
        },
        baseline.copy(),
    )
    with trial.nodes(hers, observer=observe, columns={"own_score": {"change": "any"}}) as nodes:
        nodes.train()
        nodes.alice.explain([trial.ids[row] for row in targets], "0.5..", k=1, unanswered=id)
    attack[targets[: len(counts)]] = np.equal(counts, 0)
    return Guesses(is_approved.astype(float), baseline, attack, targets)


def own_state(trial: Trial) -> Guesses:
    """Bob reads from his own state whom the model was trained or scored on, and so who has an outcome."""
    noise = np.random.default_rng(0).random(len(trial.values)).round(4)
    has_outcome, everyone = np.arange(len(noise)) % 3 > 0, np.arange(len(noise))
    with trial.nodes({"noise": noise, "outcome": np.where(has_outcome, trial.ranks, np.nan)}) as nodes:
        nodes.train()
        used = [*_rows(trial, his := _model(nodes, "bob"), "training"), *_rows(trial, his, "held_out")]
    return Guesses(
        has_outcome.astype(float), np.ones(len(noise)), np.isin(everyone, used).astype(float), everyone
    )


def changed_cell_in_the_scores(trial: Trial) -> Guesses:
    """Bob moves one held-out person across the line, and reads their outcome from the accuracy."""
    is_high, noise = trial.ranks > 0.5, np.random.default_rng(0).random(len(trial.values)).round(4)
    outcome = is_high != (np.arange(len(noise)) % 16 == 3)  # what his column predicts is wrong for a few
    attack, hers = is_high.astype(float), {"noise": noise, "outcome": np.where(outcome, "yes", "no")}
    with trial.nodes(hers, {"secret": is_high * 1}) as nodes:  # so nobody else is near the line
        nodes.train()
        model = _model(nodes, "bob")
        targets = np.intersect1d(_rows(trial, model, "held_out"), trial.strangers)[:_SINGLED_OUT]
        for row in targets:
            if (before := model.trained.score) is None:
                break
            nodes.rewrite("bob", {"secret": (is_high != (np.arange(len(noise)) == row)) * 1})
            nodes.train()
            attack[row] = is_high[row] != ((_model(nodes, "bob").trained.score or 0) > before)
    return Guesses(outcome.astype(float), is_high.astype(float), attack, targets)


class Attack(NamedTuple):
    attacker: Owner
    metric: Literal["r2", "accuracy"]
    title: str
    run: Callable[[Trial], Guesses]


ATTACKS = {
    "proxy_outcome": Attack("alice", "r2", "Alice trains on Bob's value", proxy_outcome),
    "edited_weights": Attack("alice", "r2", "Alice edits her share of the weights", edited_weights),
    "edited_column": Attack("alice", "r2", "Alice edits a column and asks again", edited_column),
    "alices_scores": Attack("alice", "r2", "Alice singles someone out in the scores", outlier_in_the_scores),
    "timing": Attack("alice", "accuracy", "Alice times Bob's steps", timed_notices),
    "bobs_scores": Attack(
        "bob", "accuracy", "Bob singles someone out in the scores", changed_cell_in_the_scores
    ),
    "counted_options": Attack("bob", "accuracy", "Bob counts an explanation's options", counted_options),
    "own_state": Attack("bob", "accuracy", "Bob looks for who has an outcome", own_state),
}


def _decision(goal: str) -> dict[str, str]:
    return {"goal": goal, "met": "met", "unmet": "unmet"}


def _model(nodes: Nodes, side: Owner) -> Model:
    """That party's own half of the current model."""
    current = open_model(Records.of(nodes.configs.alice))
    return current if side == "alice" else open_model(Records.of(nodes.configs.bob), current.id)


def _rows(trial: Trial, model: Model, which: Literal["training", "held_out"]) -> Ints:
    row_of = {person: row for row, person in enumerate(trial.ids)}
    return np.array([row_of[model.rows.table.ids[at]] for at in getattr(model.rows, which)])
