"""`review`: what Alice's config lets others learn, for a privacy officer to sign. It dials nobody.

Every statement describes code in `alice/`, `common/` or `helper/`, and changes with it.
"""

from collections.abc import Iterator
from pathlib import Path

from scfe_core.config.loading import load_config
from scfe_core.config.node_configs import AliceConfig
from scfe_core.limits import REPLAY_DAYS
from scfe_joint.data.own_table import read_own_table
from scfe_joint.governance.privacy_statement import (
    describe_reveal,
    helper_learns,
    retention_lines,
    show_review,
    trained_models,
    trust_assumption,
    trusted_cards,
)


def review(path: Path) -> None:
    config = load_config(path, AliceConfig)
    sections = {
        "Parties": _parties(config),
        "Models already trained": trained_models(config),
        "What Bob learns": _bob_learns(config),
        **helper_learns(config),
        "What the person learns": _person_learns(),
        "What Alice learns and keeps": _alice_keeps(config),
        "What is not protected": _unprotected(config),
    }
    show_review(path, config, read_own_table(config), sections)


def _parties(config: AliceConfig) -> Iterator[str]:
    yield f"Alice dials Bob{' and the helper' if config.has_helper else ', with no helper'}."
    service = config.service
    guard = "with its token" if service.token_env or service.token_file else "on this machine, with no token"
    yield f"If `serve` runs, it listens on {service.listen}. Anyone {guard} can ask all that she can."
    yield from trusted_cards(config)


def _bob_learns(config: AliceConfig) -> Iterator[str]:
    yield (
        "When the tables are matched: Alice's number of rows, and which of her IDs he also holds. So he "
        f"learns that these people deal with her, but not who has an outcome in `{config.data.target}`."
    )
    yield (
        "When a model is prepared: the names, types and encoded widths of her columns and of the outcome; "
        "her study's settings; and synthetic values of his own columns. He learns no score."
    )
    if config.study.generator != "independent":
        yield (
            f"With `generator: {config.study.generator}`, those synthetic values depend on her rows. By "
            "making up columns, he could learn something of a few people's rows and outcomes from them."
        )
    if config.study.protection == "plain":
        yield "PLAIN MODE IS ON. He receives gradients that expose her columns and outcomes."
    yield (
        "For each request: its kind, its time, which of her columns advice may change, and whose consent "
        "tokens she uses, or without tokens, the IDs. If notices go only to the declined, that tells him the "
        "decision; to avoid it, ask for a notice for everyone."
    )
    yield f"For a live request without consent (`lookup: {config.study.lookup}`): " + (
        "every ID, also of people whom he does not know."
        if config.study.lookup == "direct"
        else "how many IDs there are, and only those that he holds."
    )
    yield (
        f"For an explanation (`reveal: {config.reveal}`): {describe_reveal(config.reveal, 'Alice')}. Also "
        "his own changes, and the number of options, which can tell him whether a goal was met already. He "
        "can estimate her values from these. A notice tells him none of it."
    )
    yield "For an attribution: the sum of what her columns add. For a validation: no figure, and no group."
    yield "Her cells, outcomes, goal and rules, and the predictions, are never sent."


def _person_learns() -> Iterator[str]:
    yield (
        "From a notice: the prediction, the goal, the reasons and options, the outcome's classes, and their "
        "own values in every column used. The options can show the limits in her rules."
    )


def _alice_keeps(config: AliceConfig) -> Iterator[str]:
    yield (
        "Who is in both tables, the names of Bob's columns, and one decision for each consent. His "
        "policy may grant her more, such as predictions, explanations or validation, and `check` shows that."
    )
    yield (
        f"{config.state} holds a copy of the shared people's rows and outcomes for each model; the ledger, "
        "with each ID and what she was told of it; for a day, the service's replies to requests with an "
        f"idempotency key; and for {REPLAY_DAYS} days at most, her share of an answer that was cut off."
    )
    yield from retention_lines(config)


def _unprotected(config: AliceConfig) -> Iterator[str]:
    yield trust_assumption(config)
    if not config.data.matched_ids:
        yield "Bob can list guessed IDs in his table, and so test at each matching whether Alice holds them."
    yield "Bob's inputs are not verified. The model and the synthetic rows are not differentially private."
    yield "Whoever has both a notice and its code can read it, so Bob must never get the file."
    yield "Reports, CSV files and notices lie outside the state folder, where `erase` does not reach."
