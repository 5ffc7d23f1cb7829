"""Both Split-NNs against the same network in one piece."""

import numpy as np
import pytest
import torch
from sklearn.metrics import r2_score

from scfe_core.config.sections.study_and_policy import Network
from scfe_core.errors import InputError, TrainingError
from scfe_core.tables.column_encoding import Schema
from scfe_core.tables.table import Field, Table
from scfe_joint.families.deep.plain_split_net import PlainNet
from scfe_joint.families.deep.secret_shared_split_net import SealedNet
from scfe_joint.families.deep.shares.network_layout import Layout
from scfe_joint.model.outcome_encoding import Outcome
from scfe_joint.model.predictor_interfaces import Examples
from scfe_joint.model.shares.output_heads import Head
from scfe_joint.model.shares.sgd_schedule import GRADIENT_LIMIT, MOMENTUM, Schedule
from scfe_mpc.engine_interface import BOTH, ClearEngine
from scfe_mpc.fixed_point import from_fixed
from scfe_mpc.pseudorandom_stream import Stream
from tests.support.shares import run_with_helper

VALUE, CHOICE = Head(kind="value", sees=2), Head(kind="choice", size=3, sees=2)
SCHEDULE = Schedule(steps=12, batch_size=32, peak_rate=0.2, decay=0.01)


def layout_of(heads, owner="alice", hidden=(6, 4)):
    return Layout(alice_width=3, bob_width=2, columns=5, hidden=hidden, heads=heads, label_owner=owner)


def data(heads, rows=96):
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(rows, 5)).clip(-4, 4)
    labels = []
    for head in heads:
        value = np.where(head.has_gaps & (inputs[:, :1] > 1), np.nan, inputs[:, :1] - inputs[:, 3:4])
        labels.append(np.eye(head.size)[inputs[:, -head.size :].argmax(axis=1)] if head.size > 1 else value)
    return inputs, np.hstack(labels)


def secrets(side=None):
    return {owner: Stream.public(0, owner) for owner in BOTH if side in (owner, None)}


def fit(net, side, inputs, labels, schedule=SCHEDULE):
    is_owner = side in (None, net.layout.label_owner)
    examples = Examples(
        inputs[:, net.layout.inputs_of(side)], np.asarray, labels.__getitem__ if is_owner else None
    )
    net.fit(examples, schedule, Stream.public(0, "test"), secrets(side), lambda _: None)
    return net.weights, net.predict(examples)


def fit_split(kind, layout, inputs, labels, schedule=SCHEDULE):
    def party(side):
        return lambda engine, peer: fit(
            kind(layout, engine if kind is SealedNet else peer, side), side, inputs, labels, schedule
        )

    hers, his = run_with_helper(party("alice"), party("bob"))
    return hers[0] + his[0], hers[1] + his[1], hers[0]


CASES = [
    layout_of((VALUE,)),
    layout_of((CHOICE,), hidden=(5,)),
    layout_of(
        (Head(kind="value", sees=0, has_gaps=True), Head(kind="choice", size=2, sees=1), CHOICE),
        "bob",
        (6, 4, 3),
    ),
]


@pytest.mark.parametrize("layout", CASES)
def test_the_sealed_network_equals_a_clear_integer_one_bit_for_bit(layout):
    inputs, labels = data(layout.heads)
    weights, outputs, her_share = fit_split(SealedNet, layout, inputs, labels)
    clear_weights, clear_outputs = fit(SealedNet(layout, ClearEngine(), None), None, inputs, labels)
    assert np.array_equal(weights, clear_weights)
    assert np.array_equal(outputs, clear_outputs)
    assert np.median(np.abs(her_share.astype(float))) > 2**60


@pytest.mark.parametrize("layout", CASES)
def test_the_plain_network_equals_itself_in_one_piece(layout):
    inputs, labels = data(layout.heads)
    weights, outputs, _ = fit_split(PlainNet, layout, inputs, labels)
    whole_weights, whole_outputs = fit(PlainNet(layout, None, None), None, inputs, labels)
    assert weights == pytest.approx(whole_weights, abs=1e-5)
    assert from_fixed(outputs) == pytest.approx(from_fixed(whole_outputs), abs=1e-3)


@pytest.mark.parametrize(("kind", "scale", "tolerance"), [(PlainNet, 1, 1e-5), (SealedNet, 2**16, 2e-3)])
def test_both_equal_an_ordinary_torch_model(kind, scale, tolerance):
    layout = layout_of((VALUE,))
    inputs, labels = data(layout.heads)
    stream = Stream.public(0, "test")
    layers = [torch.nn.Linear(rows - 1, columns).double() for rows, columns in layout.shapes]
    hers, his = (layout.initial_weights(secret) for secret in secrets().values())
    start = (hers + his) / np.sqrt(2) if kind is SealedNet else hers
    if kind is PlainNet:
        layout.matrices(start)[0][3:5] = layout.matrices(his)[0][3:5]
    for layer, matrix in zip(layers, layout.matrices(start), strict=True):
        layer.load_state_dict({"weight": torch.tensor(matrix[:-1].T), "bias": torch.tensor(matrix[-1])})
    parameters = torch.nn.ModuleList(layers).parameters
    optimiser = torch.optim.SGD(parameters(), lr=1, momentum=MOMENTUM)
    for step, rows in enumerate(SCHEDULE.batches(len(inputs), stream)):
        first = layers[0](torch.tensor(inputs[rows]))
        outputs = layers[2](layers[1](first[:, :6].clamp(min=0)).clamp(min=0)) + first[:, 6:]
        optimiser.zero_grad()
        (torch.nn.functional.mse_loss(outputs, torch.tensor(labels[rows])) / 2).backward()
        torch.nn.utils.clip_grad_value_(parameters(), GRADIENT_LIMIT)
        for parameter in parameters():
            parameter.grad = SCHEDULE.rate(step) * (parameter.grad + SCHEDULE.decay * parameter.data)
        optimiser.step()
    expected = np.concatenate([torch.vstack([own.weight.T, own.bias]).detach().ravel() for own in layers])
    assert fit_split(kind, layout, inputs, labels)[0] / scale == pytest.approx(expected, abs=tolerance)


def test_the_two_shares_of_the_initial_weights_keep_their_variance():
    layout = layout_of((VALUE,), hidden=(64, 64))
    still = SCHEDULE.model_copy(update={"steps": 1, "peak_rate": 0})
    weights, _ = fit(SealedNet(layout, ClearEngine(), None), None, *data([VALUE]), still)
    assert from_fixed(weights).var() == pytest.approx(layout.initial_weights(secrets()["bob"]).var(), rel=0.1)


def test_divergence_is_an_error_in_plain_mode_and_leaves_no_weights_on_shares():
    inputs, labels = data([VALUE])
    wild = SCHEDULE.model_copy(update={"peak_rate": 100, "decay": 0})
    with pytest.raises(TrainingError, match="diverged"):
        fit_split(PlainNet, CASES[0], inputs, labels, wild)
    assert not fit_split(SealedNet, CASES[0], inputs, labels, wild)[0].any()


def test_a_head_never_depends_on_inputs_that_it_may_not_see():
    layout = CASES[2]
    inputs, labels = data(layout.heads)
    net = SealedNet(layout, ClearEngine(), None)
    _, outputs = fit(net, None, inputs, labels)
    for column, unaffected in ((3, 1), (4, 3)):
        changed = inputs.copy()
        changed[:, column] += 1
        differs = (net.predict(Examples(changed, np.asarray)) != outputs).any(axis=0)
        assert not differs[:unaffected].any()
        assert differs[unaffected:].all()


def test_a_missing_gpu_is_an_error_and_no_fallback(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match="no GPU"):
        fit(PlainNet(CASES[0], None, None, device="cuda"), None, *data([VALUE]))


def held_out_score(values, outcomes, labels=()):
    """With the default network and schedule, in the sealed arithmetic."""
    table = Table((), tuple(Field(name=str(at), kind="number") for at in range(values.shape[1])), values)
    cut = len(values) * 4 // 5
    schema = Schema.fit(table.take(range(cut)))
    outcome = Outcome.fit(
        Field(name="y", kind="category" if labels else "number", labels=labels), outcomes[:cut]
    )
    head = Head(kind="choice" if labels else "value", size=len(labels) or 1, sees=0)
    layout = Layout(
        alice_width=schema.width,
        bob_width=0,
        columns=values.shape[1],
        hidden=Network().layers,
        heads=(head,),
        label_owner="alice",
    )
    net = SealedNet(layout, ClearEngine(), None)
    training = Examples(values[:cut], schema.encode, outcome.labels(outcomes[:cut], clip=True).__getitem__)
    net.fit(training, Schedule.of(Network(), cut), Stream.public(0, "test"), secrets(), lambda _: None)
    numbers = outcome.numbers(net.predict(Examples(values[cut:], schema.encode)))
    return np.mean(numbers.argmax(axis=1) == outcomes[cut:]) if labels else r2_score(outcomes[cut:], numbers)


@pytest.mark.parametrize(
    ("rows", "scale"), [(400, 1e-9), (400, -1e9), pytest.param(50_000, 1, marks=pytest.mark.slow)]
)
def test_the_defaults_learn_from_skewed_columns_with_outliers(rows, scale):
    rng = np.random.default_rng(1)
    values = rng.lognormal(sigma=1.5, size=(rows, 4))
    outcomes = scale * (np.log(values[:, 0]) + np.abs(np.log(values[:, 1])) + rng.normal(0, 0.2, rows))
    values[:3, 0], outcomes[5] = 1e12, 1e6 * scale
    assert held_out_score(values, outcomes) > 0.8


@pytest.mark.parametrize("classes", [2, 6])
def test_the_defaults_learn_classes(classes):
    values = np.random.default_rng(2).normal(size=(600, classes))
    assert held_out_score(values, values.argmax(axis=1).astype(float), tuple("abcdef"[:classes])) > 0.85
