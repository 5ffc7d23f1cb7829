"""Alice chooses who is in the overlap, and must not see one person's cells in the widths of Bob's columns."""

import pandas as pd
import pytest

from tests.support.rehearsals import TINY_DEEP, TINY_STUDY, append_rows, in_threads, people, quick_rehearsal

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "study", [TINY_STUDY, TINY_DEEP, TINY_STUDY | {"model": "scorecard"}], ids=["wide", "deep", "scorecard"]
)
def test_people_outside_the_overlap_set_the_widths(tmp_path, study):
    rehearsal, others = quick_rehearsal(tmp_path, people(200), study=study), people(13, seed=5)
    others = others.assign(id="other-" + others["id"], region=["moon"] * 6 + ["mars"] * 6 + ["sun"])
    append_rows(rehearsal, "bob", others.assign(income=others["income"].mask(others.index == 0)))
    regions = pd.read_csv(tmp_path / "bob.csv")["region"].nunique()
    with in_threads(rehearsal) as alice:
        assert alice.prepare().beats_guess
        assert alice.notice("0001", "+5%..", out=tmp_path, k=1)
    bob = rehearsal._twin().bob
    assert {own.name: own.width for own in bob.setup.bob} == {"income": 2, "region": regions, "visits": 2}
    assert not {"moon", "mars", "sun"} & set(bob.schema.columns[1].categories)
