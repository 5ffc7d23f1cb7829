"""A notice that was sent opens in every later release, and today's writer still writes the present format.

Each folder `notice-N` holds files of one version, with their code and their answers. To add the next one,
run `python -m tests.release.test_notice_vectors`; never remake one that was released.
"""

import datetime
import itertools
import json
from pathlib import Path
from unittest import mock

import pytest

from scfe.notice_api import open_notice
from scfe_core import randomness
from scfe_joint.notice.format import encrypted_envelope
from tests.support import notices
from tests.support.notices import CASES, CODE

HERE = Path(__file__).parent
PRESENT = HERE / f"notice-{encrypted_envelope.VERSION}"


def written(case):
    """With counted bytes for the random ones, and on a fixed day."""
    count = itertools.count()
    with (
        mock.patch.object(randomness, "source", lambda size, *_: bytes(itertools.islice(count, size))),
        mock.patch.object(notices, "datetime") as clock,
    ):
        clock.date.today.return_value = datetime.date(2026, 12, 26)
        return case.file()


def without_later_fields(opened, pinned):
    """A later release may add fields to the answer, to an option and to a fact."""
    kept = {name: opened[name] for name in pinned}
    for name in ("counterfactuals", "reasons", "facts"):
        pairs = zip(kept[name], pinned[name], strict=True)
        kept[name] = [{field: own[field] for field in fields} for own, fields in pairs]
    return kept


@pytest.mark.parametrize(
    "file", sorted(HERE.glob("notice-*/*.notice")), ids=lambda path: str(path.relative_to(HERE))
)
def test_a_pinned_notice_opens_to_its_answer(file):
    pinned = json.loads(file.with_suffix(".json").read_text())
    opened = open_notice(file, pinned["code"]).model_dump(mode="json")
    assert without_later_fields(opened, pinned["answer"]) == pinned["answer"]


@pytest.mark.parametrize("name", sorted(CASES.keys() - {"hostile"}))
def test_the_writer_gives_the_pinned_bytes(name):
    """`hostile` holds 1e300, which one version of pydantic spells with a plus sign, and another without."""
    assert written(CASES[name]) == (PRESENT / f"{name}.notice").read_bytes()


if __name__ == "__main__":
    PRESENT.mkdir()
    for name, case in CASES.items():
        (file := PRESENT / f"{name}.notice").write_bytes(written(case))
        answer = open_notice(file, CODE).model_dump(mode="json")
        file.with_suffix(".json").write_text(json.dumps({"code": CODE, "answer": answer}) + "\n")
