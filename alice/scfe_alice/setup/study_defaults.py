"""Alice's part of `init` and `check`: the commented defaults of her study and her decision."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from scfe_core.config.node_configs import AliceConfig
from scfe_core.config.sections.decision_and_letter import Decision
from scfe_core.config.sections.study_and_policy import Study
from scfe_core.setup.check.keys_and_connections import NodeCheck
from scfe_core.setup.init.config_writer import Commented, commented_fields, example, merged
from scfe_core.setup.role_interface import Draft, Options
from scfe_core.setup.shared_role_setup import PEER_ROWS_NOTE, DataPartySetup, chosen_peer_rows
from scfe_core.type_aliases import Role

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


class AliceSetup(DataPartySetup[AliceConfig]):
    def settings(self, listen: str | None, peers: Sequence[Role]) -> dict[str, Any]:
        model = Commented("scorecard", "wide, the default | scorecard | deep", is_example=True)
        study = {"model": model} | commented_fields(Study(), _STUDY_NOTES)
        decision = {"goal": "repaid:0.75..", "met": "Approved", "unmet": "Declined"}
        return super().settings(listen, peers) | {
            "max_peer_rows": Commented(None, PEER_ROWS_NOTE, ("The most rows that Bob may match.",)),
            "study": Commented(study, above=("You propose the study. Bob's policy accepts or refuses it.",)),
            "decision": example(decision, "What a prediction must meet, and your words for the result."),
        }

    def draft(self, folder: Path, listen: str | None, options: Options) -> Draft:
        draft = super().draft(folder, listen, options)
        changes: dict[str, Any] = {"max_peer_rows": chosen_peer_rows(options)}
        if goal := options["decision"]:
            from scfe_alice.goal.decision_rule import check_decision  # slow to import

            changes["decision"] = {"goal": goal, "met": options["met"], "unmet": options["unmet"]}
            check_decision(Decision.model_construct(**changes["decision"]), draft.outcome)
        else:
            draft.first_step += " Fill in `decision`, which by default is all that Bob tells you."
        draft.settings = merged(draft.settings, changes)
        return draft

    def check_further(self, node: NodeCheck, config: AliceConfig) -> None:
        from scfe_alice.setup.check import check  # slow to import, and `trust` has no use for it

        super().check_further(node, config)
        check(node, config)


ALICE = AliceSetup(AliceConfig, "alice", "scfe-alice", job="prepare")
