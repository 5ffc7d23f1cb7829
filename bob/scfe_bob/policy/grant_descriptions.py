"""What a policy grants Alice beyond the default, and what each grant gives away, for `check` and `review`."""

from collections.abc import Iterator

from scfe_core.config.node_configs import default_peer_rows
from scfe_core.config.sections.study_and_policy import Policy, Reveal
from scfe_core.limits import MAX_ROWS
from scfe_joint.governance.privacy_statement import describe_reveal

_OPEN_ANSWERS = ("allow_open_explanations", "allow_pool", "allow_attributions", "allow_plain")
_SWITCHES = {
    "allow_open_explanations": "Alice gets each explanation's counterfactuals with their predictions, and "
    "sees {revealed}. Each party can estimate the other's values from them, and Bob can read the decision.",
    "allow_pool": "Alice may ask for synthetic rows near the person, from which she can estimate Bob's "
    "values under any `reveal`.",
    "allow_attributions": "Alice learns how much Bob's columns together add to a person's prediction.",
    "allow_plain": "In plain mode Alice receives the activations of Bob's half of the network for every "
    "shared person. Treat that as handing her the columns used: no budget limits it.",
    "allow_live": "Where no consent is required, Alice may ask about anyone in Bob's present table, and so "
    "test IDs at a query each. She learns the age and number of his rows, and can see someone whom she has "
    "looked up come or go.",
    "allow_own_values": "Alice may pass any values with a live request, and so probe Bob's columns.",
    "allow_validation": "Alice gets the scores of `prepare`, and may run `validate`. Each is over 30 people "
    "or more, but by subtracting two runs, or by making up outcomes, she can read single people's values "
    "from them. Only `max_validations` bounds that.",
    "allow_inspection": "Alice can open the model report, whose figures can single people out as those of "
    "`validate` can.",
    "allow_synthetic": "Alice gets Bob's columns of the synthetic rows. They show the distribution of his "
    "values, and are not differentially private.",
}


def grants(policy: Policy, reveal: Reveal) -> Iterator[tuple[str, str]]:
    """Each as its line in the config, and what it gives away."""
    if not policy.require_consent:
        yield (
            "require_consent: false",
            "Alice may ask about anyone whom both hold. By changing her own values or her goal, she can "
            "halve the range of a person's value at Bob with each answer.",
        )
    if policy.releases("prediction"):
        yield (
            "release: prediction",
            "Alice gets the prediction itself. She chooses the outcome that the model is trained on, so one "
            "prediction can tell her several of the person's values at Bob.",
        )
    if policy.releases("reasons"):
        yield (
            "release: reasons",
            "When a notice declines someone, Alice gets the names of up to four reasons, in order. She gets "
            "no value, but a name says that the value counts against the person, which for a yes-or-no "
            "column is the value. She chooses the goal, and so who is declined.",
        )
    most = policy.max_queries_per_person
    if most is None or most > (Policy().max_queries_per_person or 0):
        yield (
            f"max_queries_per_person: {most or 'null'}",
            "Each further answer about a person tells Alice one more bit about them, at the least.",
        )
    for key, text in _SWITCHES.items():
        if getattr(policy, key):
            is_idle = key in _OPEN_ANSWERS and policy.closing_key is not None
            idle = f" It has no effect under {policy.closing_key}." * is_idle
            yield f"{key}: true", text.format(revealed=describe_reveal(reveal, "Bob")) + idle
    if (policy.max_peer_rows or 0) > default_peer_rows(MAX_ROWS):
        yield (
            f"max_peer_rows: {policy.max_peer_rows}",
            "In each alignment, Alice can test that many guessed IDs for being in Bob's table.",
        )
