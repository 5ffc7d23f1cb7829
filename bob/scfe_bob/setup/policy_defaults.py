"""Bob's part of `init` and `check`: the commented defaults of his policy."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from scfe_core.config.node_configs import BobConfig
from scfe_core.config.sections.study_and_policy import Policy
from scfe_core.setup.check.keys_and_connections import NodeCheck
from scfe_core.setup.init.config_writer import Commented, commented_fields, merged
from scfe_core.setup.role_interface import Draft, Options
from scfe_core.setup.shared_role_setup import PEER_ROWS_NOTE, DataPartySetup, chosen_peer_rows
from scfe_core.type_aliases import Role

_POLICY_NOTES = {
    "require_consent": "false lets Alice ask about anyone whom you both hold",
    "allow_plain": "plain mode exposes both parties' data",
    "allow_pool": "a winning synthetic row shows Alice roughly where the person's values lie",
    "allow_attributions": "Shapley values tell Alice more about each person",
    "allow_open_explanations": "`explain`, whose options tell each party about the other's values",
    "allow_live": "answers from your present rows without a consent token",
    "allow_own_values": "Alice may pass her values with a live request, and so probe yours",
    "allow_validation": "scores and `validate`, with which Alice could single people out",
    "allow_inspection": "gives Alice the code of the model report, with its scores",
    "allow_synthetic": "your columns of the synthetic rows show Alice how your values are distributed",
    "release": "decision | reasons | prediction; from the last, Alice can read your values",
    "max_k": "counterfactuals in one explanation",
    "max_queries": "IDs asked about in a period, `predict` included",
    "max_queries_per_person": "in a period; null is no limit",
    "max_prepares": "runs of `prepare`, `refresh` and `link` in a period",
    "max_validations": "in a period; two runs can be subtracted",
    "period_days": "the budgets count this far back",
    "min_overlap": "the fewest shared people to train on",
    "max_peer_rows": PEER_ROWS_NOTE,
    "min_learning_rate": "with the next, it refuses a network that hardly learns",
    "min_training": "the least sum of a network's learning rates over its steps",
    "max_epochs": "long training fits single people more closely",
    "accept_shift": "lets `refresh` take a column that is newly blank or in other units",
}


class BobSetup(DataPartySetup[BobConfig]):
    def settings(self, listen: str | None, peers: Sequence[Role]) -> dict[str, Any]:
        policy = commented_fields(Policy(), _POLICY_NOTES)
        policy["opt_out"] = Commented("opt-out.txt", "people to leave out, one ID a line", is_example=True)
        above = ("What you accept from Alice. `scfe-bob review` spells out what it means.",)
        return super().settings(listen, peers) | {"policy": Commented(policy, above=above)}

    def draft(self, folder: Path, listen: str | None, options: Options) -> Draft:
        draft = super().draft(folder, listen, options)
        draft.settings = merged(draft.settings, {"policy": {"max_peer_rows": chosen_peer_rows(options)}})
        return draft

    def check_further(self, node: NodeCheck, config: BobConfig) -> None:
        from scfe_bob.setup.check import check  # slow to import, and `trust` has no use for it

        super().check_further(node, config)
        check(node, config)


BOB = BobSetup(BobConfig, "bob", "scfe-bob")
