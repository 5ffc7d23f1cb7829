"""Alice's `check`: her own set-up, her peers, and whether Bob's terms admit her study."""

import sys

from scfe_alice.goal.decision_rule import check_decision
from scfe_alice.training.synthesis.synthesizers import check_synthesizer
from scfe_core.config.node_configs import AliceConfig
from scfe_core.errors import InputError, PeerError
from scfe_core.setup.check.findings import Findings
from scfe_core.setup.check.keys_and_connections import NodeCheck
from scfe_core.structure.relations.onnx_and_lightgbm import load_lightgbm
from scfe_core.tables.loading import LoadedTable
from scfe_joint.governance.checks.helper_connection import check_helper
from scfe_joint.governance.checks.letter_config import check_letter
from scfe_joint.governance.checks.state_folder import check_state
from scfe_joint.governance.checks.table_against_config import check_data, check_matched_ids, usable_rows
from scfe_joint.protocol.control_messages import Probe
from scfe_joint.protocol.engine_selection import disagreement, ranking_needs_helper, training_needs_helper
from scfe_joint.protocol.job_context import PLAIN_WARNING
from scfe_joint.protocol.messages import Terms

_DEFAULT_K = 10
_TERMS = "bob's policy"


def check(node: NodeCheck, config: AliceConfig) -> None:
    findings = node.findings
    has_model = check_state(findings, config)
    loaded = check_data(findings, config)
    check_letter(findings, config, loaded)
    with findings.catching("decision"):
        check_decision(config.decision, loaded.target if loaded else None)
    check_matched_ids(findings, config, set(loaded.table.ids) if loaded else None)
    with findings.catching("study"):
        check_synthesizer(config.study.synthesizer)
        if sys.platform == "darwin" and not config.study.networks:  # elsewhere torch brings OpenMP
            load_lightgbm()
    if config.study.protection == "plain":
        findings.add("warning", "study", PLAIN_WARNING)
    if config.study.generator != "independent":
        grant = "Bob's synthetic columns depend on Alice's rows, of which made-up columns can show him a few"
        findings.add(
            "warning", "study", f"`generator: {config.study.generator}`: {grant}", "delete that line"
        )
    has_helper = check_helper(node, config)
    if has_helper is False:
        _check_study_without_helper(findings, config, loaded, has_model=has_model)
    if terms := node.probe("bob", Probe(), Terms):
        if has_helper is not None and (
            objection := disagreement(alice_has_helper=has_helper, bob_has_helper=terms.has_helper)
        ):
            findings.problem("helper", PeerError("bob", f"would refuse: {objection[0]}", objection[1]))
        _compare(findings, terms, config, loaded, has_model=has_model)
    else:
        findings.add("skipped", _TERMS, "only his running node can tell it")


def _check_study_without_helper(
    findings: Findings, config: AliceConfig, loaded: LoadedTable | None, *, has_model: bool
) -> None:
    if objection := ranking_needs_helper(config.study):
        findings.problem("study", InputError(*objection))
    objection = training_needs_helper(config.study, len(loaded.table.ids) if loaded else None)
    if objection and has_model:
        findings.add("warning", "study", *objection)
    elif objection:
        findings.problem("study", InputError(*objection))


def _compare(
    findings: Findings, terms: Terms, config: AliceConfig, loaded: LoadedTable | None, *, has_model: bool
) -> None:
    policy, period = terms.policy, f"in {terms.policy.period_days:g} days"

    def refused(what: str, hint: str | None = None) -> None:
        findings.problem(_TERMS, PeerError("bob", f"would refuse: {what}", hint))

    findings.add(
        "ok",
        _TERMS,
        f"{terms.queries_left:,} of {policy.max_queries:,} queries and {terms.prepares_left:,} of "
        f"{policy.max_prepares:,} prepares {period} are left; `max_k` is {policy.max_k}; "
        f"{policy.summary}",
    )
    if not policy.releases("prediction") and config.decision is None:
        problem = "he releases only decisions, and this config has no `decision`, so Alice gets no answer"
        findings.add("warning", _TERMS, problem, "add one, with its `goal`, `met` and `unmet`")
    if config.study.protection == "plain" and not policy.allow_plain:
        refused("he does not allow plain mode", "use `protection: sealed`, or ask him to set `allow_plain`")
    elif objection := policy.objection(config.study):
        refused(objection)
    if config.study.candidates == "pool" and not policy.allow_pool:
        refused("he does not allow `pool` candidates", "use `candidates: sparse`")
    if loaded and policy.max_peer_rows and (rows := len(loaded.table.ids)) > policy.max_peer_rows:
        refused(f"the table has {rows:,} rows, and his `max_peer_rows` is {policy.max_peer_rows:,}")
    if loaded and (rows := usable_rows(loaded)) < policy.min_overlap:
        refused(f"{rows:,} rows have an outcome, and his `min_overlap` is {policy.min_overlap:,}")
    if not terms.queries_left:
        refused(f"his budget `max_queries` {period} is spent")
    if not terms.prepares_left and has_model:
        findings.add("warning", _TERMS, "`max_prepares` is spent: the model works, but cannot be refreshed")
    elif not terms.prepares_left:
        refused(f"his budget `max_prepares` {period} is spent")
    if policy.max_k < _DEFAULT_K:
        findings.add(
            "warning",
            _TERMS,
            f"`notice` and `explain` ask for {_DEFAULT_K} options by default",
            f"pass -k {policy.max_k}",
        )
