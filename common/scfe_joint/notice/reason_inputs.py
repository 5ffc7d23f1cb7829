"""One party's inputs to a notice's reasons. All of it is local."""

from collections.abc import Sequence

import numpy as np

from scfe_core.structure.relations.relation_checks import OneHot, merge_overlapping
from scfe_core.structure.relations.update_derived_columns import recompute_derived
from scfe_core.type_aliases import Bools, Floats, Ints
from scfe_joint.model.predictor_interfaces import Scorer
from scfe_joint.notice.shares.reason_codes import QUARTERS, REASONS
from scfe_joint.search.candidates.candidates_for_a_person import SearchInput
from scfe_joint.search.candidates.changeable_columns import is_one_to_one_relation
from scfe_joint.search.constraints.feasible_set import FeasibleSet
from scfe_joint.search.plausibility.population_statistics import Population
from scfe_mpc.fixed_point import zeros

_APPLICANTS = 8 * QUARTERS


def reason_inputs(scorer: Scorer, own: SearchInput) -> tuple[Ints, Ints]:
    """The party's `inputs` and `is_passed_over` for `ReasonCodes`.

    A linear model's logit for a mean of inputs is the mean of its logits. So the party averages alone, and
    only four rows for each column are secret-shared.
    """
    population = own.population
    feasible = FeasibleSet(population.schema, own.rules, own.person)
    named = named_columns(feasible, population)
    rows = np.vstack([own.person, swapped_rows(feasible, population.sample, named)])
    inputs = scorer.inputs(own.side, population.schema.encode(rows))
    means = inputs[1:].reshape(-1, _APPLICANTS // QUARTERS, inputs.shape[1]).mean(axis=1)
    is_passed_over = (named != np.arange(len(named))) | np.isin(range(len(named)), [*feasible.derived])
    return np.vstack([inputs[0], np.round(means).astype(np.int64)]), is_passed_over.astype(np.int64)


def name_inputs(own: SearchInput, ruled: Sequence[int], failed: Bools) -> tuple[Ints, Ints]:
    """The party's shares of `names` and `first` for `ReasonNames`. `ruled` has each knock-out's column, and
    `failed` a row for each person.

    Which column of a fact is the reason shows the person's value, as with the flag that is set. So all the
    columns of a fact get one name.
    """
    setup, feasible = own.model.setup, FeasibleSet(own.model.schema, own.rules, own.person)
    names, first = zeros(len(failed), setup.column_count), zeros(len(failed), REASONS)
    places = np.arange(setup.column_count)[setup.columns_of(own.side)]
    names[:, places] = 1 + places
    for group in _facts(feasible, own.population):
        leader = min(group, key=lambda at: (feasible.columns[at].kind != "category", at))
        names[:, places[list(group)]] = 1 + places[leader]
    for row in np.flatnonzero(failed.any(axis=1) & (own.side == "bob")):
        listed = [*dict.fromkeys(names[row, places[list(ruled)][failed[row]]])][:REASONS]
        first[row, : len(listed)], names[row, np.isin(names[row], listed)] = listed, 0
    return names, first


def _facts(feasible: FeasibleSet, population: Population) -> list[tuple[int, ...]]:
    return merge_overlapping(
        [
            *population.facts,
            *(relation.at for relation in feasible.relations if is_one_to_one_relation(relation)),
        ]
    )


def named_columns(feasible: FeasibleSet, population: Population) -> Ints:
    """For each column, the one that a reason names in its place.

    One fact is one reason. Of the columns that state it, a flag that is set comes first, then a category.
    """
    is_set = {
        at
        for relation in feasible.relations
        if isinstance(relation, OneHot)
        for at in relation.set_in(feasible.person)
    }
    named, is_blank = np.arange(len(feasible.person)), np.isnan(feasible.person)
    for group in _facts(feasible, population):
        named[list(group)] = min(
            group, key=lambda at: (at not in is_set, is_blank[at], feasible.columns[at].kind != "category")
        )
    return named


def swapped_rows(feasible: FeasibleSet, sample: Floats, named: Ints) -> Floats:
    """For each column in turn, the person with that fact as each of some applicants has it.

    Those are rows of the `sample` that stand evenly from its lowest values to its highest. A derived column
    follows its parts.
    """
    places = (2 * np.arange(_APPLICANTS) + 1) * len(sample) // (2 * _APPLICANTS)
    blocks = [np.empty((0, len(named)))]
    for at in range(len(named)):
        is_swapped = named == named[at]
        applicants = sample[np.lexsort(sample[:, is_swapped].T)[places]]
        blocks.append(np.where(is_swapped, applicants, feasible.person))
    return recompute_derived(feasible.relations, np.vstack(blocks))
