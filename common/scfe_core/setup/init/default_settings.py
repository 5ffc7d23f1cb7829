"""The commented settings of a new config. Every value is the default that the config's type gives."""

from collections.abc import Mapping
from typing import Any

from scfe_core.config.parties import DataPartyConfig
from scfe_core.config.sections.study import Policy, Study
from scfe_core.setup.init import peer_limit
from scfe_core.setup.init.config_writer import Noted
from scfe_core.type_aliases import Record

_STUDY_NOTES = {
    "protection": "sealed | plain, which exposes both parties' data",
    "synthesizer": "chain | ctgan | tvae | copula",
    "generator": "independent | sample | regress; the last two show Bob traces of your rows",
    "candidates": "sparse: the person, changed a little | pool: synthetic rows",
    "ranking": "sieve | mpyc | paper; the last two need a helper",
    "lookup": "for --live. private | direct: Bob sees every ID, and his table may be of any size",
    "max_changes": "in one option",
    "margin": "scales the room for the model's doubt; 0 leaves none",
    "loss": "weights of the number of changes and of their size",
    "seed": "for public choices only",
}
_POLICY_NOTES = {
    "require_consent": "false lets Alice ask about anyone whom you both hold",
    "allow_plain": "plain mode exposes both parties' data",
    "allow_pool": "a winning synthetic row shows Alice roughly where the person's values lie",
    "allow_attributions": "Shapley values tell Alice more about each person",
    "allow_open_explanations": "`explain`, whose options tell each party about the other's values",
    "allow_live": "answers from your present rows without a consent token",
    "allow_own_values": "Alice may pass her values with a live request, and so probe yours",
    "allow_validation": "scores and `validate`, with which Alice could single people out",
    "release": "decision | prediction, from which Alice can read your values",
    "max_k": "counterfactuals in one explanation",
    "max_queries": "IDs asked about in a period, `predict` included",
    "max_queries_per_person": "in a period; null is no limit",
    "max_prepares": "runs of `prepare` and `refresh` in a period",
    "max_validations": "in a period; two runs can be subtracted",
    "period_days": "the budgets count this far back",
    "min_overlap": "the fewest shared people to train on",
    "max_peer_rows": peer_limit.NOTE,
    "min_learning_rate": "with the next, it refuses a network that hardly learns",
    "min_training": "the least sum of a network's learning rates over its steps",
    "max_epochs": "long training fits single people more closely",
    "accept_shift": "lets `refresh` take a column that is newly blank or in other units",
}


def noted_fields(record: Record, notes: Mapping[str, str]) -> dict[str, Noted]:
    """The record's values, for those of its fields that are named in `notes`."""
    values = record.model_dump(mode="json")
    return {name: Noted(values[name], note) for name, note in notes.items()}


def sharing_settings() -> dict[str, Any]:
    seen = "What the peer sees of your changes in a counterfactual: changed | direction | summary | values"
    return {
        "together": Noted([["a", "b"]], above=("Columns that change as one.",), is_example=True),
        "letter": Noted(
            {"name": "Example Ltd", "contact": "data@example.org"},
            above=("Who you are to the person, and where to have a fact corrected. A notice needs both.",),
            is_example=True,
        ),
        "retention_days": Noted(400, above=("Older answers are deleted. Unset, none is.",), is_example=True),
        "reveal": Noted(DataPartyConfig.model_fields["reveal"].default, above=(seen,)),
    }


def study_settings() -> dict[str, Any]:
    above = ("You propose the study, and Bob's policy accepts or refuses it.",)
    decision = {"goal": "repaid:0.75..", "met": "Approved", "unmet": "Declined"}
    model = Noted("scorecard", "wide, the default | scorecard | deep", is_example=True)
    return {
        "max_peer_rows": Noted(
            None, peer_limit.NOTE, above=("The most rows that Bob may match against yours.",)
        ),
        "study": Noted({"model": model} | noted_fields(Study(), _STUDY_NOTES), above=above),
        "decision": Noted(
            decision, above=("What a prediction must meet, and your words for the result.",), is_example=True
        ),
    }


def policy_settings(policy: Policy) -> dict[str, Any]:
    opt_out = Noted("opt-out.txt", "people to leave out, one ID a line", is_example=True)
    above = ("What you accept from Alice. `scfe-bob review` spells out what it means.",)
    return {"policy": Noted(noted_fields(policy, _POLICY_NOTES) | {"opt_out": opt_out}, above=above)}
