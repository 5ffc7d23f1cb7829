"""The audit's chosen-input attacks on California Housing, under the default policy and under version 0.2's.

python -m scripts.benchmarks.chosen_inputs housing.csv
"""

import argparse

import pandas as pd

from scfe.auditing.chosen_inputs.attacks import ATTACKS
from scfe.auditing.chosen_inputs.measure import measure_chosen_inputs
from scfe.auditing.chosen_inputs.testbed import PEOPLE, Trial
from scfe_core.config.sections.study_and_policy import Policy

EARLIER = Policy(
    require_consent=False,
    release="prediction",
    allow_open_explanations=True,
    allow_pool=True,
    allow_validation=True,  # `prepare` used to open its scores to everyone
    max_queries_per_person=None,
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("housing")
    frame = pd.read_csv(parser.parse_args().housing).dropna().sample(PEOPLE, random_state=0)
    incomes = frame.pop("median_income").to_numpy()
    own = pd.get_dummies(frame.drop(columns="median_house_value")).rank(pct=True).to_numpy(float)
    for name, policy in {"default": Policy(), "0.2": EARLIER}.items():
        for found in measure_chosen_inputs(Trial(policy, "median_income", incomes, own), ATTACKS):
            groups = {"no consent": found.without_consent, "one consent": found.with_consent}
            figures = (
                f"{group}: {gain.baseline.value:.2f} to {gain.score.value:.2f}"
                for group, gain in groups.items()
                if gain
            )
            print(name, found.name, found.metric, *figures, sep="; ", flush=True)


if __name__ == "__main__":
    main()
