"""Recovers Bob's columns from what Alice receives in training, and her outcome from what he receives.

The real nodes train on a sample of the rehearsal's people, and score the held-out ones. Sealed, they train
its kind of model; plain, always a deep one, which shows that the attack works. The attack is the same
throughout: whatever arrives in rows, one for each person, is that person's features.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scfe.auditing.attacker.attacked_people_and_columns import PEER, People, Secret, outcome_secret
from scfe.auditing.attacker.learners import Attacker
from scfe.auditing.attacker.scoring import figures_of
from scfe.auditing.recording.in_process_nodes import Configs, running, scratch_rehearsal
from scfe.auditing.result_types import Attack, Figure
from scfe.clear_twin import Twin
from scfe_core.config.sections.study_and_policy import Network, Protection, Study
from scfe_core.state.folder import StateFolder
from scfe_core.tables.table import Table
from scfe_core.type_aliases import Floats, Ints, Tick
from scfe_core.wire.frames import Frame
from scfe_core.wire.peer_link import Block
from scfe_joint.families.deep.family import model_layout, training_stream
from scfe_joint.families.family_by_name import family_of
from scfe_joint.model.shares.candidate_scorer_interface import MEMBERS
from scfe_joint.model.shares.sgd_schedule import Schedule
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.model.storage.registry import stored_models
from scfe_joint.protocol.job_context import silently
from scfe_joint.training.train_model_and_generator import split_rows
from scfe_mpc.engine_interface import BOTH, Owner

_PEOPLE = 1000
_ID = "ID in the audit"
Arrays = list[NDArray[Any]]


class Phase(NamedTuple):
    """Training or scoring, as one party saw it."""

    rows: Ints
    features: Floats


class Recorder:
    """Keeps the arrays that the other data party sends."""

    def __init__(self) -> None:
        self.arrays: Arrays = []
        self._body = bytearray()

    def __call__(self, sender: str, frame: Frame) -> None:
        block = frame.parse(Block) if sender != "helper" and frame.holds(Block) else None
        if block and np.dtype(block.dtype).itemsize > 1:  # arrays of bytes are the alignment's
            self._body += frame.body
            if len(self._body) == math.prod(block.shape) * np.dtype(block.dtype).itemsize:
                self.arrays.append(np.frombuffer(self._body, block.dtype).reshape(block.shape))
                self._body = bytearray()


class _Trained(Exception):
    """Ends `prepare` once the model is trained and scored."""


def attack_training(
    twin: Twin, among: Collection[str], secrets: Sequence[Secret], protection: Protection
) -> list[Figure]:
    """Trains on a sample of the people in `among`. `secrets` are Bob's columns."""
    recorders = {side: Recorder() for side in BOTH}
    with _short_study(twin, _sample(twin, among), protection) as configs:
        with running(configs, recorders, _until_trained) as alice, suppress(_Trained):
            alice.prepare()
        hers, his = (stored_models(StateFolder(c.state, c.role))[-1] for c in (configs.alice, configs.bob))
        return _attack(hers, his, recorders, {secret.column.name for secret in secrets}, protection)


def _attack(
    hers: Model, his: Model, recorders: dict[Owner, Recorder], names: set[str], protection: Protection
) -> list[Figure]:
    phases_of = _split_nn_phases if hers.setup.preparation.networks else _fold_phases
    wanted: dict[Owner, list[Secret]] = {
        "alice": [
            Secret.of(column, at, his.rows.table.values[:, at])
            for at, column in enumerate(his.schema.columns)
            if column.name in names
        ],
        "bob": [outcome_secret(hers)],
    }
    figures = []
    for side, model in zip(BOTH, (hers, his), strict=True):
        phases = phases_of(model, recorders[side].arrays)
        groups = [People.of(hers, his, own.rows) for own in phases]
        for secret in wanted[side]:
            scored = []
            for people, phase in zip(groups, phases, strict=True):
                attacker = Attacker(people.inputs(side, model), people.truth(PEER[side], secret))
                scored.append(
                    (attacker.truth, attacker.errors(phase.features), attacker.baseline, people.is_member)
                )
            attack = Attack(
                attacker=side,
                column=secret.column.name,
                source="activations" if side == "alice" else "gradients",
                protection=protection,
            )
            figures += figures_of(attack, *map(np.concatenate, zip(*scored, strict=True)))
    return figures


def _sample(twin: Twin, among: Collection[str]) -> list[int]:
    """Rows of the training tables. The classes take turns, so that a rare one is there too."""
    rows = twin.alice.rows
    labelled = np.concatenate([rows.training, rows.held_out])
    turns = np.zeros(len(labelled))
    for code in range(len(twin.outcome.classes)):
        is_of_class = rows.outcomes[labelled] == code
        turns[is_of_class] = np.arange(is_of_class.sum())
    return [row for row in labelled[np.argsort(turns, kind="stable")] if rows.table.ids[row] in among][
        :_PEOPLE
    ]


def _short_study(twin: Twin, rows: list[int], protection: Protection) -> AbstractContextManager[Configs]:
    """Both tables get Alice's IDs, so that it is all the same how the parties' people were linked."""
    preparation, outcome = twin.setup.preparation, twin.outcome.column.field
    study = Study(model=preparation.model, seed=preparation.seed)
    if preparation.networks or protection == "plain":
        training, _ = split_rows(len(rows), preparation.seed)
        network = Network(layers=preparation.network.layers, epochs=1, batch_size=len(training))
        study = Study(protection=protection, network=network, seed=preparation.seed)
    hers, his = (model.rows.table.take(rows) for model in twin.models.values())
    hers = Table(
        hers.ids, (*hers.fields, outcome), np.column_stack([hers.values, twin.alice.rows.outcomes[rows]])
    )
    frames = (table.to_frame().assign(**{_ID: hers.ids}) for table in (hers, his))
    her_types, his_types = (
        {"columns": {field.name: {"type": field.kind} for field in table.fields}, "data": {"decimal": "."}}
        for table in (hers, his)
    )
    her_settings = her_types | {"study": study.model_dump(mode="json", exclude_unset=True)}
    return scratch_rehearsal(
        *frames, id=_ID, target=outcome.name, alice_settings=her_settings, bob_settings=his_types
    )


@contextmanager
def _until_trained(step: str) -> Iterator[Tick]:
    if step == "synthesise":
        raise _Trained
    with silently(step) as tick:
        yield tick


def _split_nn_phases(model: Model, arrays: Arrays) -> list[Phase]:
    """The order of the batch is public. Sealed inputs arrive flat, and in one array with the weights."""
    setup, training, held_out = model.setup, model.rows.training, model.rows.held_out
    layout = model_layout(setup)
    stream = training_stream(setup.preparation.seed, layout)
    schedule = Schedule.of(setup.preparation.network, len(training))
    batch = training[next(schedule.batches(len(training), stream))]
    first_shapes = (len(held_out) * (layout.width + 1) + layout.size,), (len(held_out), layout.shapes[0][1])
    scoring = next((at for at, array in enumerate(arrays) if array.shape in first_shapes), len(arrays))
    return [
        Phase(rows, _per_person(own, len(rows), layout.size))
        for rows, own in ((batch, arrays[:scoring]), (held_out, arrays[scoring:]))
    ]


def _fold_phases(model: Model, arrays: Arrays) -> list[Phase]:
    """A few arrays arrive first for each fold. One holds the rows' weights, and then Bob's features. One
    follows it, and one more for any products. Scoring begins with the next array of the held-out rows.
    """
    held_out = model.rows.held_out
    folds = [model.rows.training[member::MEMBERS] for member in range(MEMBERS)]
    weights = next(at for at, array in enumerate(arrays) if array.ndim == 1)
    each = weights + (2 if family_of(model.setup).is_additive else 3)
    by_fold, later = list(arrays[: each * MEMBERS]), arrays[each * MEMBERS :]
    by_fold[weights::each] = [
        flat[len(fold) :] for flat, fold in zip(by_fold[weights::each], folds, strict=True)
    ]
    joined = [
        np.vstack(
            [array.reshape(len(fold), -1) for array, fold in zip(by_fold[at::each], folds, strict=True)]
        )
        for at in range(each)
    ]
    scoring = next(at for at, array in enumerate(later) if array.shape[:-1] == held_out.shape)
    return [
        Phase(rows, _per_person(own, len(rows)))
        for rows, own in ((np.concatenate(folds), joined + later[:scoring]), (held_out, later[scoring:]))
    ]


def _per_person(arrays: Arrays, people: int, weights: int = 0) -> Floats:
    parts = [np.zeros((people, 0))]
    for array in arrays:
        if array.ndim == 1 or len(array) == people:
            sizes = [size for size in {array.size, array.size - weights} if size > 0 and size % people == 0]
            parts += [array.reshape(-1)[:size].reshape(people, -1) for size in sizes]
    return np.hstack(parts, dtype=np.float64)
