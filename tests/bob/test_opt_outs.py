"""Whom a line of the opt-out list withholds."""

import pytest

from scfe_bob.policy.opt_outs import opted_out
from scfe_core.config.sections.data_and_columns import DataSource
from scfe_core.config.sections.study_and_policy import Policy
from scfe_core.errors import InputError

HELD = {"P1", "P2", "P3;", "P4,", "P5", "P10", "Lee, Ann", 'O"Neil', "007", "7", "0042", "ann@example.org"}


def read(tmp_path, text, asked=None):
    (tmp_path / "out.txt").write_text(text)
    data = DataSource.model_construct(id="id", id_case="lower")
    return opted_out(Policy.model_construct(opt_out=tmp_path / "out.txt"), data, HELD, asked)


@pytest.mark.parametrize(
    ("line", "people"),
    [
        *(
            (line, {"P1"})
            for line in ("P1", "P1,2024-01-31", "P1;2024-01-31", "2024-01-31\tP1", "P1: by post")
        ),
        *((line, {"P1"}) for line in ('"P1', 'P1"', "'P1'", "\u201cP1\u201d", '="P1"', '"P1","x"', "p1")),
        ("P3;", {"P3;"}),
        ("P4,", {"P4,"}),
        ("P4,,2024-01-31", {"P4,"}),
        ("P2, P5", {"P2", "P5"}),
        ("Lee, Ann;2024-01-31", {"Lee, Ann"}),
        ('"O""Neil",x', {'O"Neil'}),
        ("007", {"007"}),
        ("P1,7.0,ANN@example.org", {"P1", "7", "ann@example.org"}),
        ("42.0", {"0042"}),
        ("Ann <Ann@Example.org>", {"ann@example.org"}),
    ],
)
def test_every_plausible_reading_is_withheld(tmp_path, line, people):
    assert read(tmp_path, line).people == read(tmp_path, line, asked=sorted(people)).people == people


def test_doubtful_lines_are_reported_by_number_alone(tmp_path):
    assert read(tmp_path, "id,date\nP1\n\nP99\nP2;P5\n").warnings == [
        "the opt-out list matches no one in the table on line 4",
        "the opt-out list matches, and so withholds, several people on line 5",
    ]


def test_a_line_too_long_to_read_is_an_error(tmp_path):
    with pytest.raises(InputError, match="line 2 is over 2,000"):
        read(tmp_path, "P1\n" + "P2," * 700)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8"])
def test_the_list_may_have_the_tables_encoding(tmp_path, encoding):
    (path := tmp_path / "out.csv").write_text("p5;Zo\u00eb\r\np6;Ab\u00e9\r\n", encoding)
    data = DataSource(path=path, id="id", encoding="cp1252")
    assert opted_out(Policy.model_construct(opt_out=path), data, {"p5", "p6", "p7"}).people == {"p5", "p6"}
