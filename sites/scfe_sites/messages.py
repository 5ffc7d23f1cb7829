"""What the coordinator and a site say to each other. She dials, and opens one of two jobs:

    Proposal ->                                   Delivery, three nets ->
             <- Admission                                              <- Receipt
    any number of:
      Round, net, teacher ->
             <- Answer, net
      Summarise, model ->
             <- LocalRules, histograms
    EndRun ->

Each task carries all that it needs, so a site that was away can dial back in at any round.
"""

import numpy as np
from pydantic import Field

from scfe_core.limits import MAX_ROWS
from scfe_core.wire.frames import Message
from scfe_core.wire.peer_link import Link
from scfe_sites.config import Plan
from scfe_sites.data.schema import PublicSchema
from scfe_sites.explanations.rules import MAX_SITE_RULES, Rule
from scfe_sites.results.federated_model import ModelId, Summary
from scfe_sites.training.networks import Net, Stage, layer_sizes, weight_count

MAX_WEIGHT = 100.0
"""Far above any trained weight. With bounded inputs, it keeps float32 arithmetic finite."""


class Proposal(Message):
    model: ModelId
    schema_digest: str
    plan: Plan


class Admission(Message):
    """It costs no epsilon, so neither it nor a refusal may depend on the site's rows."""


class Round(Message):
    stage: Stage
    number: int = Field(ge=0)


class Answer(Message):
    rows: int = Field(ge=1, le=MAX_ROWS)
    """Noisy if the run has an epsilon, and the same throughout the run."""
    epsilon_spent: float | None = Field(ge=0)
    """By this run so far. None without privacy."""


class Summarise(Message):
    pass


class LocalRules(Answer):
    rules: tuple[Rule, ...] = Field(max_length=MAX_SITE_RULES)


class EndRun(Message):
    pass


class Delivery(Message):
    schema_digest: str
    summary: Summary


class Receipt(Message):
    pass


def send_net(link: Link, stage: Stage, net: Net) -> None:
    link.send_array(f"the {stage}", net.weights)


def receive_net(link: Link, schema: PublicSchema, stage: Stage) -> Net:
    sizes = layer_sizes(schema, stage)
    weights = link.receive_array(f"the {stage}", np.float32, (weight_count(sizes),))
    if np.abs(weights).max() > MAX_WEIGHT:
        raise link.fault(f"sent weights that have diverged, as the {stage}")
    return Net(sizes, weights)
