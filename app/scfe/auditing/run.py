"""Runs every attack on one rehearsal."""

import time
from pathlib import Path

from scfe.auditing.attacker.attacked_people_and_columns import People, balanced_rows, secrets_of
from scfe.auditing.attacker.learners import known_rows
from scfe.auditing.attacks.inference_from_answers import CANDIDATES, AnswerAttacks
from scfe.auditing.attacks.inference_from_notices import attack_notices, deciding_goal
from scfe.auditing.attacks.inference_from_synthetic_rows import infer_attributes, measure_copying
from scfe.auditing.attacks.inference_from_training import attack_training
from scfe.auditing.attacks.membership_inference import measure_membership
from scfe.auditing.chosen_inputs.attacks import ATTACKS
from scfe.auditing.chosen_inputs.measure import measure_chosen_inputs
from scfe.auditing.chosen_inputs.testbed import Trial
from scfe.auditing.compare_with_clear_twin import check_twin
from scfe.auditing.recording.in_process_nodes import scratch_copy
from scfe.auditing.reporting.findings import findings
from scfe.auditing.reporting.tables import show_audit, write_audit
from scfe.auditing.result_types import Audit, Settings
from scfe.clear_twin import Twin
from scfe.rehearsal import Rehearsal
from scfe_bob.policy.opt_outs import opted_out
from scfe_core.cli.console import progress, show_json, tell
from scfe_core.config.loading import load_config
from scfe_core.config.node_configs import BobConfig, default_peer_rows
from scfe_core.config.sections.study_and_policy import Policy, Protection, Study
from scfe_core.errors import InputError
from scfe_joint.report.html_pages import check_report_path

ASKED_PEOPLE = 240
NOTICED_PEOPLE = 40
"""Fewer, since the real nodes write every notice."""
_COMPARED_PEOPLE = 4000  # with the synthetic rows
_FEWEST_PEOPLE, _FEWEST_KNOWN = 5, 100
_USUAL_K = 10
_PROTECTIONS: tuple[Protection, ...] = ("plain", "sealed")


def run_audit(folder: Path, *, as_json: bool, report: Path | None, policy: str | None = None) -> None:
    """`policy` is `default`, or the path of a config of Bob's. Without it, the rehearsal's own is audited."""
    rehearsal, page = Rehearsal(folder), report or folder / "audit.html"
    check_report_path(page)
    config = Path(policy or rehearsal.config("bob"))
    result = audit(
        rehearsal._twin(), Policy() if policy == "default" else load_config(config, BobConfig).policy
    )
    (show_json if as_json else show_audit)(result)
    write_audit(result, page)
    if policy is None and not result.settings.require_consent:
        tell("That was the rehearsal's own generous policy. To audit the default one, add --policy default.")


def audit(twin: Twin, policy: Policy) -> Audit:
    started, (alice, bob) = time.monotonic(), twin.configs
    twin.alice.verify()
    twin.bob.verify()
    settings, secrets, askable = _settings(twin, policy), secrets_of(twin), _askable(twin)
    rows = balanced_rows(twin.alice, ASKED_PEOPLE // 2, askable)
    people = People.of(twin.alice, twin.bob, rows)
    if min(people.is_member.sum(), (~people.is_member).sum()) < _FEWEST_PEOPLE:
        raise InputError(
            f"an audit needs {_FEWEST_PEOPLE} people who were trained on and {_FEWEST_PEOPLE} who were held "
            "out, but too many have left or opted out",
            "run `scfe-alice prepare` again",
        )
    # The other rankings choose alike, and take minutes for one question.
    search = alice.study.search.model_copy(update={"ranking": "sieve", "candidates": "sparse"})
    study = Study(**twin.setup.preparation.model_dump(), **search.model_dump())

    recovered, notices, recordings = [], [], []
    for protection in _PROTECTIONS:
        with progress(f"Recording {protection} training"):
            recovered += attack_training(twin, askable, secrets["bob"], protection)
    with scratch_copy(alice.model_copy(update={"study": study}), bob, twin.alice.id) as scratch:
        with progress("Checking the clear twin against the nodes") as tick:
            checked = check_twin(twin, scratch, people.ids, settings.k, tick)
        few = AnswerAttacks(
            twin, balanced_rows(twin.alice, NOTICED_PEOPLE // 2, askable), secrets, settings.goal
        )
        for release in few.released if settings.protection == "sealed" else ():
            with progress(f"Recording notices under `release: {release}`") as tick:
                recording, figures = attack_notices(few, scratch, twin.alice.id, release, settings.k, tick)
            recordings.append(recording)
            notices += figures

    with progress("Attacking predictions and attributions") as tick:
        asked = AnswerAttacks(twin, rows, secrets, settings.goal)
        answers = asked.releases() + asked.attributions(tick)
    for candidates in CANDIDATES:
        with progress(f"Attacking {candidates} explanations") as tick:
            answers += asked.explanations(
                search.model_copy(update={"candidates": candidates}), settings.k, tick
            )
    with progress("Asking who was trained on"):
        membership = measure_membership(twin)
    with progress("Attacking the synthetic rows") as tick:
        compared = People.of(twin.alice, twin.bob, balanced_rows(twin.alice, _COMPARED_PEOPLE // 2))
        inference = infer_attributes(twin, compared, secrets["bob"], tick)
        copying = measure_copying(twin, compared)
    with progress("Choosing tables, configs and state") as tick:
        trial = Trial.of(twin, policy)
        has_room = len(trial.values) >= 2 * max(policy.min_overlap, _FEWEST_KNOWN)
        chosen_inputs = measure_chosen_inputs(trial, ATTACKS if has_room else (), tick)

    audited = {figure.column for figure in answers}
    result = Audit(
        model=twin.alice.id,
        settings=settings,
        people=len(rows),
        known=known_rows(len(rows)),
        unaudited=tuple(column.name for column in twin.schema.columns if column.name not in audited),
        recovery=recovered,
        answers=answers,
        notices=notices,
        recordings=recordings,
        inference=inference,
        membership=membership,
        copying=copying,
        chosen_inputs=chosen_inputs,
        checked=checked,
        seconds=round(time.monotonic() - started, 1),
    )
    return result.model_copy(update={"findings": tuple(findings(result))})


def _settings(twin: Twin, policy: Policy) -> Settings:
    (alice, bob), preparation = twin.configs, twin.setup.preparation
    return Settings(
        kind=preparation.model,
        protection=preparation.protection,
        candidates=alice.study.candidates,
        reveal={"alice": alice.reveal, "bob": bob.reveal},
        k=min(_USUAL_K, policy.max_k),
        allow_attributions=policy.allow_attributions and not policy.closing_key,
        allow_pool=policy.allow_pool,
        max_queries=policy.max_queries,
        allow_open_explanations=not policy.closing_key,
        require_consent=policy.require_consent,
        guessed_ids=policy.max_prepares * (policy.max_peer_rows or default_peer_rows(len(twin.people.ids))),
        release="prediction" if policy.releases("prediction") else "decision",
        goal=deciding_goal(twin, alice),
        has_helper=bob.has_helper,
    )


def _askable(twin: Twin) -> set[str]:
    """Alice's IDs of those who have not opted out. Bob's list has his own, which differ after a linkage."""
    bob, his = twin.configs[1], twin.bob.people
    withheld = opted_out(bob.policy, bob.data, his.row_of).people
    return {hers for hers, own in zip(twin.alice.people.ids, his.ids, strict=True) if own not in withheld}
