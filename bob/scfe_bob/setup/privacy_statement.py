"""`review`: what Bob's config lets others learn, for a privacy officer to sign. It dials nobody.

Every statement describes code in `bob/`, `common/` or `helper/`, and changes with it.
"""

from collections.abc import Iterator
from pathlib import Path

from scfe_bob.policy.enforcement import prepare_budget, query_budget, validation_budget
from scfe_bob.policy.grant_descriptions import grants
from scfe_bob.policy.opt_outs import OptOuts, opted_out
from scfe_bob.setup.check import left_of
from scfe_core.config.loading import load_config
from scfe_core.config.node_configs import BobConfig, default_peer_rows
from scfe_core.limits import MAX_ROWS, REPLAY_DAYS
from scfe_joint.data.own_table import read_own_table
from scfe_joint.governance.privacy_statement import (
    helper_learns,
    retention_lines,
    show_review,
    trained_models,
    trust_assumption,
    trusted_cards,
)


def review(path: Path) -> None:
    config = load_config(path, BobConfig)
    loaded = read_own_table(config)
    opt_outs = opted_out(config.policy, config.data, loaded.table.row_of)
    granted = [f"`{line}`. {text}" for line, text in grants(config.policy, config.reveal)]
    sections = {
        "Parties": _parties(config),
        "Models already trained": trained_models(config),
        "What Alice learns by default": _alice_learns(config),
        "What this policy grants her beyond that": granted or ["Nothing."],
        **helper_learns(config),
        "What Bob learns and keeps": _bob_learns(config),
        "Limits that Bob's node enforces": _limits(config, opt_outs),
        "What is not protected": _unprotected(config),
    }
    show_review(path, config, loaded, sections, opt_outs.people)


def _parties(config: BobConfig) -> Iterator[str]:
    dials = (
        "He dials only the helper, and refuses to work without it."
        if config.has_helper
        else "He dials nobody: there is no helper, and he refuses a job that names one."
    )
    yield f"Bob listens on {config.listen}, and accepts only Alice there. {dials}"
    if config.service:
        yield (
            f"His HTTP service listens on {config.service.listen}. Whoever has its token can consent for "
            "anyone, and gets the code that opens their notices."
        )
    yield from trusted_cards(config)


def _alice_learns(config: BobConfig) -> Iterator[str]:
    yield "At any time: Bob's limits below, and what is left of his budgets."
    if config.data.matched_ids:
        yield (
            "When the tables are matched: Bob's number of rows, whether his list of matched IDs equals hers, "
            "and, because `matched_ids` is set, exactly who on that list has opted out."
        )
    else:
        yield (
            "When the tables are matched: Bob's number of rows, and which of her IDs he also holds. People "
            "who have opted out are left out of both, as if he had never held them."
        )
    yield (
        "When a model is prepared: the names, types and encoded widths of the columns used. A width shows "
        "about how many categories a column has, and whether it has any blank. She also learns whether the "
        "model beats a guess, whether it beats her own, and whether its training diverged."
    )
    yield (
        f"For each consent token, which is valid for {config.consent.days:g} days: whether the person meets "
        "a goal that she sets, or that there is no answer. She also learns which of Bob's columns advice may "
        "change."
    )
    more = "the names of a decline's reasons" if config.policy.releases("reasons") else "nothing more"
    yield (
        f"For a notice: {more}. Its options, their number and its reasons are sealed for the person, "
        "who sees their own values in all the columns used. Alice must never see a person's code."
    )


def _bob_learns(config: BobConfig) -> Iterator[str]:
    yield (
        "The shared IDs; Alice's number of rows; the names, types and widths of her columns and of the "
        "outcome; her study's settings; and synthetic values of his own columns. He learns no score, and not "
        "who has an outcome."
    )
    yield (
        "That a person's consent token was used, or without consent, whom she asks about. He is not sent her "
        "goal, her rules, a decision or a prediction, nor any figure of a validation."
    )
    if not config.policy.closing_key:
        yield (
            "For an explanation: his own changes, hers as far as her `reveal` allows, and the number of "
            "counterfactuals, which can tell him whether the goal was met already."
        )
    if config.policy.allow_attributions:
        yield "For an attribution, how much each of his columns adds, and the sum of what hers add."
    if config.policy.allow_plain:
        yield "In plain mode, gradients that expose Alice's data and outcomes."
    yield (
        f"{config.state} holds a copy of the shared people's rows for each model, the people's codes and "
        "unused consents, and the ledger with the IDs asked about. His share of an answer is kept until "
        f"Alice confirms that she has it, and for {REPLAY_DAYS} days at most."
    )
    yield from retention_lines(config)


def _limits(config: BobConfig, opt_outs: OptOuts) -> Iterator[str]:
    policy = config.policy
    period = f"in any {policy.period_days:g} days"
    yield (
        f"`max_queries`: {policy.max_queries:,} {period}, of which "
        f"{left_of(query_budget(policy), config):,} are left. Each ID in a prediction, explanation, "
        "notice or attribution counts one, answered or not. A prediction or notice that was cut off is "
        "sent again for free, and is not computed again."
    )
    yield (
        "`max_queries_per_person` is not set, so all of those may be about one person."
        if policy.max_queries_per_person is None
        else f"`max_queries_per_person`: {policy.max_queries_per_person:,} of those {period} for one person."
    )
    yield (
        f"`max_prepares`: {policy.max_prepares:,} runs of `prepare`, `refresh` or `link` {period}, of which "
        f"{left_of(prepare_budget(policy), config):,} are left."
    )
    yield (
        f"`max_validations`: {policy.max_validations:,} {period}, of which "
        f"{left_of(validation_budget(policy), config):,} are left."
    )
    yield f"`max_k`: {policy.max_k} counterfactuals in one explanation."
    most = (
        f"{policy.max_peer_rows:,}"
        if policy.max_peer_rows
        else "twice Bob's own number (10,000 to 100,000) of"
    )
    yield f"`max_peer_rows`: Alice may match up to {most} IDs in one run."
    yield (
        f"`min_overlap`: no model is trained on an overlap of fewer than {policy.min_overlap:,} people. "
        "This is tested after matching, so Alice learns the shared IDs of a refused run too."
    )
    yield (
        f"`min_learning_rate`: {policy.min_learning_rate:g}, `min_training`: {policy.min_training:g} and "
        f"`max_epochs`: {policy.max_epochs:,} bound Alice's study. A model outside them is neither trained "
        "nor used. Each study is in the log and the ledger."
    )
    yield (
        "`accept_shift` is on: `refresh` takes a column that is newly all blank, or in other units."
        if policy.accept_shift
        else "`refresh` is refused if a column is newly all blank, or in other units, among the shared "
        "people. Alice learns that this is so, but not of which column."
    )
    yield (
        f"`opt_out`: {policy.opt_out}, which withholds {len(opt_outs.people):,}. It is read for every "
        "request, so an opt-out stops answers from the next request, and keeps the person out of new models."
        if policy.opt_out
        else "`opt_out`: no list is set. One would stop answers about a person."
    )
    yield from (f"Warning: {warning}." for warning in opt_outs.warnings)
    yield "Each matching, answer and refusal is in the ledger before it is sent: see `scfe-bob ledger`."


def _unprotected(config: BobConfig) -> Iterator[str]:
    policy = config.policy
    yield trust_assumption(config)
    yield (
        "One decision is one bit about the person, and Alice's inputs are not verified. With a made-up "
        "outcome she can make that bit a whole fact that Bob holds. There is no differential privacy."
    )
    yield "A person who shows Alice their letter, or their code, shows her their values in the columns used."
    yield "Bob's node does not check who asks for a consent token. His own login or staff must do that."
    if not config.data.matched_ids:
        most = policy.max_peer_rows or default_peer_rows(MAX_ROWS)
        yield (
            "Alice can list guessed IDs in her table, and so test whether Bob holds them: up to "
            f"{policy.max_prepares * most:,} in {policy.period_days:g} days."
        )
    yield (
        "An opt-out does not remove a person from models already trained, or from their stored rows. Alice "
        "can infer it if a person who was shared is then refused or gone."
    )
    yield (
        "Budgets are counted from the ledger, and survive restarts and retraining. Deleting the ledger "
        "resets them, and whoever can write to the state folder can alter it."
    )
