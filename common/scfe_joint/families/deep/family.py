"""The paper's model: one Split-NN for the outcome and another for Bob's columns, each trained end to end."""

from collections.abc import Iterator

import numpy as np

from scfe_core.config.node_configs import Device
from scfe_core.config.sections.study_and_policy import Network
from scfe_core.state.atomic_files import Arrays
from scfe_core.state.folder import StateFolder
from scfe_core.type_aliases import Floats, Ints, Tick
from scfe_core.wire.peer_link import Link
from scfe_joint.families.common.boosted_trees import Trees, expert_rows
from scfe_joint.families.deep.plain_split_net import PlainNet
from scfe_joint.families.deep.secret_shared_split_net import SealedNet
from scfe_joint.families.deep.shares.network_layout import Layout
from scfe_joint.families.deep.shares.split_net_training import DivergenceCheck
from scfe_joint.families.deep.split_net_interface import SplitNet, Weights, diverged
from scfe_joint.families.interface import Family, Parts
from scfe_joint.model.predictor_interfaces import Examples, Generator
from scfe_joint.model.public_setup import Setup
from scfe_joint.model.shares.candidate_scorer_interface import MEMBERS
from scfe_joint.model.shares.sgd_schedule import Schedule
from scfe_joint.model.storage.model_folder import Model
from scfe_joint.protocol.job_context import Party
from scfe_mpc.engine_interface import Engine, Owner
from scfe_mpc.pseudorandom_stream import Stream


class Deep(Family):
    room_in_log_odds, room_in_errors = 0.5, 0.15
    keeps_effects = can_fall_back = False

    def train(self, party: Party, model: Model, training: Examples, tick: Tick) -> Arrays:
        layout, network = model_layout(self.setup), self.setup.preparation.network
        net, has_diverged = self._fit(party, model, layout, network, training, tick)
        return {"weights": net.weights, "has_diverged": has_diverged}

    def predictor(self, parts: Parts, engine: Engine, peer: Link | None) -> SplitNet:
        weights = np.sum([own["weights"] for own in parts.values()], axis=0)
        return self._net(model_layout(self.setup), engine, peer, next(iter(parts)) if peer else None, weights)

    def train_generator(self, party: Party, model: Model, training: Examples, tick: Tick) -> Generator:
        """Alice is told once whether training has diverged, so the model's own result waits until now."""
        layout, network = generator_layout(self.setup), self.setup.preparation.generator_network
        net, has_diverged = self._fit(party, model, layout, network, training, tick)
        failures = has_diverged + model.parts["has_diverged"]
        if DivergenceCheck().run(party.engine, failures, model.parts["held_out_score"]):
            raise diverged()
        return _NetGenerator(net, self.setup.heads_of_columns)

    def alone(self, own: Arrays, training: Examples, held_out: Examples, tick: Tick) -> Floats:
        """No part of a Split-NN predicts by itself, so she trains boosted trees."""
        encoded, labels = expert_rows(training.with_outcome(), self.setup.classes)
        trees = Trees.fit(encoded, labels, self.setup.classes, np.zeros(encoded.shape[1], np.int64), tick)
        encoded = held_out.encode(held_out.values)
        return np.asarray(np.mean([trees(encoded, member) for member in range(MEMBERS)], axis=0))

    def _fit(
        self, party: Party, model: Model, layout: Layout, network: Network, examples: Examples, tick: Tick
    ) -> tuple[SplitNet, Ints]:
        net = self._net(layout, party.engine, party.peer, party.side, device=party.config.device)
        schedule = Schedule.of(network, len(examples))
        stream = training_stream(self.setup.preparation.seed, layout)
        secrets = {party.side: weights_secret(party.state, model, layout)}
        return net, net.fit(examples, schedule, stream, secrets, tick)

    def _net(
        self,
        layout: Layout,
        engine: Engine,
        peer: Link | None,
        side: Owner | None,
        weights: Weights | None = None,
        device: Device = "cpu",
    ) -> SplitNet:
        """The one place where the two modes part."""
        if self.setup.preparation.protection == "plain":
            return PlainNet(layout, peer, side, weights, device)
        return SealedNet(layout, engine, side, weights)


class _NetGenerator(Generator):
    def __init__(self, net: SplitNet, heads_of_columns: list[range]) -> None:
        self._net, self._columns = net, heads_of_columns

    def predict(self, examples: Examples, tick: Tick) -> Ints:
        return self._net.predict(examples, tick)

    def each_column(self, examples: Examples, tick: Tick) -> Iterator[Ints]:
        for at, heads in enumerate(self._columns):
            yield self._net.predict(examples, lambda done: tick((at + done) / len(self._columns)), heads)  # noqa: B023


def model_layout(setup: Setup) -> Layout:
    return Layout(
        alice_width=setup.width("alice"),
        bob_width=setup.width("bob"),
        columns=setup.column_count,
        hidden=setup.preparation.network.layers,
        heads=setup.heads,
        label_owner="alice",
    )


def generator_layout(setup: Setup) -> Layout:
    """Predicts each of Bob's columns from Alice's, her outcome, and his earlier ones."""
    return Layout(
        alice_width=setup.width("alice") + setup.outcome.width,
        bob_width=setup.width("bob"),
        columns=setup.column_count + 1,
        hidden=setup.preparation.generator_network.layers,
        heads=setup.generator_heads,
        label_owner="bob",
    )


def weights_secret(state: StateFolder, model: Model, layout: Layout) -> Stream:
    """One party's source of a network's initial weights."""
    return Stream(state.key("initial weights", model.manifest.inputs, layout.label_owner))


def training_stream(seed: int, layout: Layout) -> Stream:
    """The public source of a network's batches."""
    return Stream.public(seed, f"training for {layout.label_owner}")
