import numpy as np
import pytest

from scfe_core.errors import PeerError
from scfe_core.tables.column_encoding import ColumnShape
from scfe_core.tables.table import Field
from scfe_joint.search.reveal_to_peer import OwnColumns, exchange
from tests.support.links import run_parties

FIELDS = (
    Field(name="pay", kind="number", decimals=1),
    Field(name="plan", kind="category", labels=("a", "b")),
)
SHAPES = [ColumnShape(name=field.name, kind=field.kind, width=1) for field in FIELDS]
PERSON, WINNERS = np.array([77.7, 0]), np.array([[80.0, 1], [77.7, 1], [70.0, 0]])
NOTHING = OwnColumns((), np.empty(0), np.empty((3, 0)), np.empty((3, 0), bool))


def told(level, shapes=SHAPES):
    received = []
    views = run_parties(
        {
            "alice": lambda s: exchange(s.links["bob"], NOTHING, "values", shapes),
            "bob": lambda s: exchange(
                s.links["alice"], OwnColumns(FIELDS, PERSON, WINNERS, WINNERS != PERSON), level, []
            ),
        },
        {"alice": lambda _, frame: received.append(bytes(frame.header))},
    )
    assert views["bob"].options[0]["pay"].model_dump() == {"from": 77.7, "to": 80.0}
    return views["alice"], b"".join(received)


@pytest.mark.parametrize(
    ("level", "pay", "plan", "has_summary"),
    [
        ("changed", {"changed": True}, {"changed": True}, False),
        ("direction", {"direction": "up"}, {"changed": True}, False),
        ("summary", {"direction": "up"}, {"changed": True}, True),
        ("values", {"direction": "up", "to": 80.0}, {"to": "b"}, True),
    ],
)
def test_each_level_tells_no_more_than_it_says(level, pay, plan, has_summary):
    view, wire = told(level)
    assert {name: change.model_dump() for name, change in view.options[0].items()} == {
        "pay": pay,
        "plan": plan,
    }
    assert list(view.options[1]) == ["plan"]
    summaries = {name: own.model_dump() for name, own in view.summary.items()}
    assert summaries == ({"pay": {"mean": 75.0, "min": 70.0, "max": 80.0}} if has_summary else {})
    assert b"77.7" not in wire
    assert (b"80" in wire) == has_summary


def test_an_unknown_column_is_the_peers_fault():
    with pytest.raises(PeerError, match="bob named a column"):
        told("changed", SHAPES[:1])
