"""Bob's `check`: his table, state and policy, and any helper. Alice cannot be dialled."""

from contextlib import suppress

from scfe_bob.policy.enforcement import prepare_budget, query_budget
from scfe_bob.policy.grant_descriptions import grants
from scfe_bob.policy.opt_outs import opted_out
from scfe_core.config.node_configs import BobConfig
from scfe_core.errors import InputError
from scfe_core.setup.check.findings import Findings
from scfe_core.setup.check.keys_and_connections import NodeCheck
from scfe_core.state.ledger import Budget, Ledger
from scfe_core.state.records_database import Records
from scfe_core.tables.id_lists import read_id_lines
from scfe_joint.data.own_table import read_matched_ids
from scfe_joint.governance.checks.helper_connection import check_helper
from scfe_joint.governance.checks.letter_config import check_letter
from scfe_joint.governance.checks.state_folder import check_state
from scfe_joint.governance.checks.table_against_config import check_data, check_matched_ids


def check(node: NodeCheck, config: BobConfig) -> None:
    findings = node.findings
    check_state(findings, config)
    loaded = check_data(findings, config)
    check_letter(findings, config, loaded)
    held = set(loaded.table.ids) if loaded else None
    withheld = _check_policy(findings, config, held)
    check_matched_ids(findings, config, held and held | withheld)
    check_helper(node, config)


def left_of(budget: Budget, config: BobConfig) -> int:
    """Makes no ledger: one made by another user than the node's would lock the node out."""
    records = Records.if_in_use(config)
    return Ledger(records).remaining(budget) if records else budget.limit


def _matched(config: BobConfig) -> set[str]:
    with suppress(InputError):  # it has a finding of its own
        return set(read_matched_ids(config) or ())
    return set()


def _check_policy(findings: Findings, config: BobConfig, held: set[str] | None) -> set[str]:
    """Returns who has opted out."""
    policy, withheld = config.policy, set[str]()
    with findings.catching("policy"):
        if held:
            opt_outs = opted_out(policy, config.data, held | _matched(config))
            withheld = opt_outs.people
            for warning in opt_outs.warnings:
                findings.add("warning", "policy", warning, "give one ID a line, spelt as in the table")
        elif policy.opt_out:
            list(read_id_lines(policy.opt_out, getattr(config, "data", None)))
    if held and (rows := len(held - withheld)) < policy.min_overlap:
        problem = f"`min_overlap` is {policy.min_overlap:,}, but only {rows:,} rows can take part"
        findings.problem("policy", InputError(problem))
    findings.add("ok", "policy", policy.summary)
    for line, given_away in grants(policy, getattr(config, "reveal", "direction")):
        findings.add("warning", "policy", f"`{line}`: {given_away}", "delete that line for the default")
    if hasattr(config, "state"):
        with findings.catching("state"):
            queries, prepares = (left_of(of(policy), config) for of in (query_budget, prepare_budget))
            findings.add(
                "ok" if queries and prepares else "warning",
                "policy",
                f"{queries:,} of {policy.max_queries:,} queries and {prepares:,} of {policy.max_prepares:,} "
                f"prepares in {policy.period_days:g} days are left; opted out: {len(withheld):,}",
            )
    return withheld
