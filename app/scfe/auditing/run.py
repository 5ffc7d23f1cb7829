"""Runs every attack on one rehearsal."""

import time

from scfe.auditing.attacker.learners import known_rows
from scfe.auditing.attacker.targets import People, balanced_rows, secrets_of
from scfe.auditing.attacks import synthetic_rows, training_messages
from scfe.auditing.attacks.answers import CANDIDATES, Questioning
from scfe.auditing.attacks.membership_inference import measure_membership
from scfe.auditing.attacks.notices import RELEASES, Noticed, deciding_goal
from scfe.auditing.chosen_inputs.attacks import ATTACKS
from scfe.auditing.chosen_inputs.measure import measure_chosen_inputs
from scfe.auditing.chosen_inputs.testbed import Trial
from scfe.auditing.recording.in_process_nodes import Configs, scratch_copy
from scfe.auditing.reporting.findings import findings
from scfe.auditing.results import Audit, Figure, Recording, Settings
from scfe.auditing.twin_check import check
from scfe.rehearsal import Rehearsal
from scfe_alice.client import Alice
from scfe_bob.policy.opt_outs import opted_out
from scfe_core.cli.console import progress
from scfe_core.config.parties import default_peer_rows
from scfe_core.config.sections.study import Policy, Protection, Release, Study
from scfe_core.errors import InputError

ASKED_PEOPLE = 240
NOTICED_PEOPLE = 40
"""Fewer, since the real nodes write every notice."""
_COMPARED_PEOPLE = 4000  # with the synthetic rows
_FEWEST_PEOPLE, _FEWEST_KNOWN = 5, 100
_USUAL_K = 10
_PROTECTIONS: tuple[Protection, ...] = ("plain", "sealed")


def audit(rehearsal: Rehearsal, policy: Policy | None = None) -> Audit:
    """Under the rehearsal's own policy, unless another is given."""
    started, twin = time.monotonic(), rehearsal._twin()
    alice, bob = twin.configs
    if twin.alice.link_keys:
        raise InputError(
            "an audit needs a rehearsal with a shared ID",
            "give Bob's table Alice's IDs, as `Rehearsal(folder).links()` pairs them, and remove `link`",
        )
    policy = (policy or bob.policy).model_copy(update={"opt_out": bob.policy.opt_out})
    twin.alice.verify()
    twin.bob.verify()
    goal = deciding_goal(twin, alice)
    settings = Settings(
        kind=twin.setup.preparation.model,
        protection=twin.setup.preparation.protection,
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
        goal=goal,
        has_helper=bob.has_helper,
    )
    # The other rankings choose alike, and take minutes for one question.
    search = alice.study.search.model_copy(update={"ranking": "sieve"})
    study = Study(**twin.setup.preparation.model_dump(), **search.model_dump())
    withheld = opted_out(policy, bob.data, twin.people.row_of).people
    askable = set(twin.people.ids) - withheld
    rows = balanced_rows(twin.alice, ASKED_PEOPLE // 2, askable)
    if min(map(len, People.of(twin.alice, twin.bob, rows).groups)) < _FEWEST_PEOPLE:
        raise InputError(
            f"an audit needs {_FEWEST_PEOPLE} people who were trained on and {_FEWEST_PEOPLE} who were held "
            "out, but too many have left or opted out",
            "run `scfe-alice prepare` again",
        )
    secrets = secrets_of(twin)

    with scratch_copy(alice, bob, twin.alice.id) as scratch:
        with progress("Recording training, plain and sealed") as tick:
            ids, recovered = training_messages.sample_for_training(twin, scratch, withheld), []
            for done, protection in enumerate(_PROTECTIONS):
                tick(done / len(_PROTECTIONS))
                recovered += training_messages.recover(twin, scratch, ids, secrets["bob"], protection)
        with progress("Checking the clear twin against the nodes") as tick:
            checked = check(
                twin, scratch, study, [twin.alice.rows.table.ids[row] for row in rows], settings.k, tick
            )
        noticed = Noticed(twin, balanced_rows(twin.alice, NOTICED_PEOPLE // 2, askable), secrets, goal)
        sparse = scratch.changed({"study": study.model_copy(update={"candidates": "sparse"})}, {})
        notices = [
            _attack_notices(noticed, sparse, release, twin.alice.id, settings.k)
            for release in (RELEASES if settings.protection == "sealed" else ())
        ]

    with progress("Attacking predictions and attributions") as tick:
        questioning = Questioning(twin, rows, secrets)
        answers = questioning.predictions() + questioning.decisions(goal) + questioning.attributions(tick)
    for candidates in CANDIDATES:
        with progress(f"Attacking {candidates} explanations") as tick:
            chosen = search.model_copy(update={"candidates": candidates})
            answers += questioning.explanations(chosen, settings.k, tick)
    with progress("Asking who was trained on"):
        membership = measure_membership(twin)
    with progress("Attacking the synthetic rows") as tick:
        compared = People.of(twin.alice, twin.bob, balanced_rows(twin.alice, _COMPARED_PEOPLE // 2))
        inference = synthetic_rows.infer_attributes(twin, compared, secrets["bob"], tick)
        copying = synthetic_rows.measure_copying(twin, compared)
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
        recovery=tuple(recovered),
        answers=tuple(answers),
        notices=tuple(figure for _, figures in notices for figure in figures),
        recordings=tuple(recording for recording, _ in notices),
        inference=tuple(inference),
        membership=tuple(membership),
        copying=tuple(copying),
        chosen_inputs=tuple(chosen_inputs),
        checked=checked,
        seconds=round(time.monotonic() - started, 1),
    )
    return result.model_copy(update={"findings": tuple(findings(result))})


def _attack_notices(
    noticed: Noticed, configs: Configs, release: Release, model: str, k: int
) -> tuple[Recording, list[Figure]]:
    def ask(alice: Alice, person: str) -> None:
        alice.notice(person, out=configs.alice.state / "notices", k=k, model=model)

    with progress(f"Recording notices under `release: {release}`") as tick:
        return noticed.attack(release, noticed.record(configs, release, ask, tick))
