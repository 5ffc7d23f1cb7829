"""Starts the programs on the demo's rehearsal, and leads them to one explanation and one notice."""

import shlex
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from scfe.clear_twin import Twin
from scfe.data_rights import issue_consent
from scfe.demo.datasets import Dataset
from scfe.demo.demo_rehearsal import Choices, demo_rehearsal
from scfe.notice_api import write_viewer
from scfe.rehearsal import Rehearsal
from scfe_alice.client import Alice
from scfe_alice.goal.default_goal import assumed_goal
from scfe_alice.goal.parsing import Target, parse_goal
from scfe_alice.progress_labels import show_step
from scfe_alice.query.requested_people import NOT_SHARED
from scfe_core.cli.console import show, show_json, tell
from scfe_core.config.node_configs import AliceConfig, BobConfig
from scfe_core.config.sections.study_and_policy import Study
from scfe_core.errors import InputError, PeerRefusedError
from scfe_core.tables.loading import load_table
from scfe_core.tables.parsing.protected_columns import is_advised
from scfe_core.type_aliases import Floats, Tick
from scfe_joint.data.own_table import read_own_table, with_found_categories
from scfe_joint.model.outcome_encoding import Outcome
from scfe_joint.report.terminal import show_explanation, show_prepared
from scfe_joint.result_types import Explanation
from scfe_joint.search.column_labels import captions_of
from scfe_joint.training.model_warnings import far_outside

_PEOPLE_SEEN, _PEOPLE_TRIED, _OPTIONS, _ENOUGH = 200, 3, 5, 3
_WORSE_OFF = 0.25
"""The share of all people who are worse off than the one whom the demo prefers."""
_STEPS = {
    "align": "1. Private set intersection finds the people whom both hold, and shows neither the others.",
    "train": "2. Each makes features from its own columns. A small model joins them, on secret shares.",
    "synthesise": "3. Alice makes synthetic rows from her columns, on her own.",
    "generate": "4. A second shared model draws Bob's columns for those rows. Only Bob sees them.",
    "score": "5. The model scores the synthetic rows, and neither sees the scores.",
}
_DEEP_TRAINING = {
    "sealed": "2. They train one network on secret shares. Neither sees the other's data, or the weights.",
    "plain": "2. They train one split network. Activations and gradients cross in the clear.",
}
_NO_RULES = (
    "The demo cannot know what a person is able to change, so the notice gives reasons and no advice. Name "
    "those columns with --may COL=increase, --may COL=decrease or --may COL=any, once for each."
)


def run_demo(dataset: Dataset, folder: Path, choices: Choices, *, as_json: bool = False) -> Explanation:
    rehearsal = demo_rehearsal(dataset, folder, choices)
    _introduce(rehearsal, dataset, choices)
    config, bobs_config = rehearsal._configs()
    with rehearsal.running(progress=partial(_narrate, config.study)) as alice:
        prepared = alice.prepare()
        if prepared.beats_guess is False:
            tell(
                "`prepare` does not promote such a model. The demo does, to show the remaining steps.",
                "yellow",
            )
            alice.promote(prepared.model)
        twin = rehearsal._twin()
        if not as_json:
            tell()
            show_prepared(prepared)
            show()
        tell("6. Each proposes small changes to its own columns, and they are ranked on secret shares.\n")
        explanation = _explain_someone(alice, twin, choices.person, choices.goal or dataset.goal)
        about_notice = _write_notice(
            alice, rehearsal, explanation, choices.folder and choices.folder / "notices"
        )
    explanation = _with_bobs_notes(explanation, bobs_config, twin)
    (show_json if as_json else show_explanation)(explanation)
    if choices.goal is None:
        tell(f"The demo assumed the goal {shlex.quote(explanation.goal)}. {_other_goals(explanation)}")
    if choices.person is None:
        tell("It chose someone who falls short of the goal. For another person, add --person ID.")
    if not any(is_advised(name, rule) for own in twin.configs for name, rule in own.columns.items()):
        tell(_NO_RULES)
    tell(about_notice)
    return explanation


def _write_notice(alice: Alice, rehearsal: Rehearsal, explanation: Explanation, folder: Path | None) -> str:
    """Follows the person from their consent to their letter, which outlasts a rehearsal that is not kept."""
    folder, person = folder or Path(tempfile.mkdtemp(prefix="scfe-notice-")), explanation.id
    try:
        given = issue_consent(rehearsal.config("bob"), person)
        (issued,) = alice.notice(
            person, explanation.goal, out=folder, k=_OPTIONS, consents={person: given.consent}
        )
    except (InputError, PeerRefusedError) as error:  # the user may have changed the configs
        return f"No notice was written: {error.message}."
    write_viewer(folder / "viewer.html")
    learnt = (
        f"only the decision: {issued.decision}" if issued.decision else "nothing, as she has no `decision`"
    )
    return (
        "\nThat was an analyst's view, which a rehearsal grants. By default, only this happens:\n"
        f"7. Consent. Bob gives person {person} a code to keep, and a one-time token to hand to Alice:\n"
        f"   {given.consent}\n"
        f"8. Decision. Alice spends the token on a notice, and by default learns {learnt}.\n"
        "9. Letter. She sends the person the file, which only their code opens. To read it, run\n"
        f"  {shlex.join(['scfe', 'open', str(issued.file), '--code', given.code])}\n"
        f"or open {folder / 'viewer.html'} in a browser.\n"
    )


def _introduce(rehearsal: Rehearsal, dataset: Dataset, choices: Choices) -> None:
    """Bob's table is read here too, since his warnings would reach only his log."""
    alice, bob = rehearsal._configs()
    hers, his = with_found_categories(alice, load_table(alice.data, alice.columns)), read_own_table(bob)
    if choices.goal is not None and hers.target:
        outcomes = hers.target.values[:, 0]
        parse_goal(choices.goal, Outcome.fit(hers.target.fields[0], outcomes[~np.isnan(outcomes)]))
    if choices.person is not None and alice.data.canonical_id(choices.person) not in hers.table.row_of:
        named_by = f"their `{choices.id}`" if choices.id else "their row, counting from 0"
        raise InputError("--person names nobody in the table", f"people are named by {named_by}")
    if dataset.story:
        tell(dataset.story)
    her_columns = f"{', '.join(hers.table.names)}, and" if hers.table.names else "only"
    tell(f"Alice holds {her_columns} the outcome, {alice.data.target}.")
    third = "A third program, the helper, holds no data." if rehearsal.has_helper else "There is no helper."
    tell(f"Bob holds {', '.join(his.table.names)}. {third}")
    if choices.id is None:
        tell("People are named by their row, counting from 0.")
    tell()


def _narrate(study: Study, step: str) -> AbstractContextManager[Tick]:
    tell(_DEEP_TRAINING[study.protection] if step == "train" and study.networks else _STEPS[step])
    return show_step(step)


def _explain_someone(alice: Alice, twin: Twin, person: str | None, goal: str | None) -> Explanation:
    answers = []
    for asked, own_goal in islice(_questions(alice.config, twin, person, goal), _PEOPLE_TRIED):
        answers += alice.explain(asked, own_goal, k=_OPTIONS)
        if sum(option.sure for option in answers[-1].counterfactuals) >= _ENOUGH:
            break
    return max(answers, key=lambda own: (sum(o.sure for o in own.counterfactuals), len(own.counterfactuals)))


def _questions(
    config: AliceConfig, twin: Twin, person: str | None, goal: str | None
) -> Iterator[tuple[str, str]]:
    """People with their goals. Those who fall short come first, from the middle of the worse-off outwards."""
    people, outcome = twin.people, twin.outcome
    asked = [config.data.canonical_id(person)] if person else people.ids[:_PEOPLE_SEEN]
    if asked[0] not in people.row_of:
        raise NOT_SHARED.error(0, 1)
    typical = twin.numbers(people.values[:_PEOPLE_SEEN])
    outputs = twin.outputs(people.values[[people.row_of[own] for own in asked]])
    numbers = outcome.numbers(outputs)
    goals = [goal or assumed_goal(outcome, typical, own, config.data.favourable) for own in numbers]
    targets = [parse_goal(text, outcome).target(own) for text, own in zip(goals, outputs, strict=True)]
    is_met = np.array([target.is_met(own[None])[0] for target, own in zip(targets, outputs, strict=True)])
    merits = np.array([_merit(target, own) for target, own in zip(targets, numbers, strict=True)])
    short = merits if is_met.all() else merits[~is_met]
    usual = np.quantile(short, min(0.5, _WORSE_OFF * len(merits) / len(short)))
    for at in np.lexsort((np.abs(merits - usual), is_met)):
        yield asked[at], goals[at]


def _merit(target: Target, numbers: Floats) -> float:
    """Higher for a person who is better off, by this goal."""
    own = float(numbers[target.code or 0])
    return -own if target.high is not None and (target.low is None or own > target.high) else own


def _with_bobs_notes(explanation: Explanation, config: BobConfig, twin: Twin) -> Explanation:
    """The demo's user is Bob's operator too. No value of his is added."""
    his = twin.bob
    warnings = far_outside(his.schema, his.people.values[his.people.row_of[explanation.id]])
    return explanation.model_copy(
        update={
            "captions": explanation.captions | captions_of(config, his),
            "warnings": explanation.warnings + tuple(f"(From Bob's log.) {own}" for own in warnings),
        }
    )


def _other_goals(explanation: Explanation) -> str:
    if not explanation.probabilities:
        return "For another, add --goal, as in --goal=+10%.. or --goal=..-10% or --goal=100..120."
    other = next(label for label in explanation.probabilities if label != explanation.goal_class)
    return f"For another, add --goal, as in --goal {shlex.quote(other)}."
