"""The stability index sees a real shift, and none in a few people from the same population."""

import numpy as np
import pandas as pd

from scfe_core.tables.column_encoding import Column
from scfe_joint.data.drift.stability_index import bin_counts, stability_index, verdict_on
from tests.support.structure import CASES

NUMBER = Column(name="x", kind="number")


def index(old, new, column=NUMBER):
    return stability_index(*bin_counts(column, np.asarray(old, float), np.asarray(new, float)))


def test_a_falling_share_at_the_cap_is_much_drift():
    frame = pd.read_csv(CASES / "drift.csv")
    verdicts = {name: verdict_on(index(frame[name][:300], frame[name][300:])) for name in ("paid", "income")}
    assert verdicts == {"paid": "much drift", "income": "stable"}


def test_thirty_people_from_the_same_population_show_none():
    rng, labels = np.random.default_rng(0), Column(name="x", kind="category", categories=tuple("abcdefgh"))
    assert not any(index(rng.normal(size=500), rng.normal(size=30)) for _ in range(30))
    assert not any(index(rng.integers(8, size=500), rng.integers(8, size=30), labels) for _ in range(30))


def test_many_people_give_the_textbook_index_and_blanks_count():
    rng = np.random.default_rng(1)
    old, new = rng.normal(size=(2, 20_000))
    assert 0.22 < index(old, new + 0.5) < 0.26  # the squared shift, less a little for the bins
    assert index(old, np.where(np.arange(20_000) % 10, new, np.nan)) > 0.25
