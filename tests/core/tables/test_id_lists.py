"""Lists of IDs, as users save them."""

import pandas as pd
import pytest

from scfe_core.config.sections.data_and_columns import DataSource
from scfe_core.errors import InputError
from scfe_core.tables.id_lists import read_id_lines, read_id_list, read_id_table

DATA = DataSource(path="people.csv", id="Customer", encoding="cp1252")


def saved(tmp_path, text, encoding="utf-8"):
    (tmp_path / "ids.csv").write_bytes(text.encode(encoding))
    return tmp_path / "ids.csv"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "007\r\nZoë\r\n",
        "007\rZoë",
        "id\n007\n\nZoë,\n",
        '"customer"\n"007"\n"Zoë"',
        "id,asked\n007,2024-03-01\nZoë,2024-03-02\n",
        "Requests of March\n\nasked;CUSTOMER\n1,5;007\n2,5; Zoë\n",
        "id\tnote\n007\t\nZoë\tby post, twice\n",
    ],
)
def test_a_list_is_read_as_a_table_is(tmp_path, text, encoding):
    assert read_id_list(saved(tmp_path, text, encoding), DATA) == ["007", "Zoë"]


def test_order_repeats_and_commas_are_kept(tmp_path):
    path = saved(tmp_path, '007\r\n\r\n "a,b" \r\nLee, Ann\n12,\r\n007')
    assert read_id_list(path, DATA) == ["007", "a,b", "Lee, Ann", "12", "007"]


@pytest.mark.parametrize("name", ["ids.xlsx", "ids.parquet"])
def test_a_workbook_or_a_parquet_file_is_a_list_too(tmp_path, name):
    frame = pd.DataFrame({"id": ["007", "p6"]})
    (frame.to_excel if name.endswith("xlsx") else frame.to_parquet)(tmp_path / name, index=False)
    assert read_id_list(tmp_path / name, DATA) == ["007", "p6"]
    assert [line for _, line in read_id_lines(tmp_path / name, DATA)] == ["id", "007", "p6"]


def test_an_id_of_several_columns_and_a_second_column(tmp_path):
    data = DataSource(path="people.csv", id=("branch", "number"))
    path = saved(tmp_path, "number,consent,branch\n17,AB-12,north/east\n")
    assert read_id_table(path, data, ["consent"]) == [("north%2Feast/17", "AB-12")]
    assert read_id_table(saved(tmp_path, "id,consent\nnorth/17,\n"), data, ["consent"]) == [("north/17", "")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("p5,2024-03-01\np6,2024-03-02\n", "several columns"),
        ("id,asked\np5,x\n,y\n", "line 3: an ID is empty"),
        ("p5\n1.23457E+15\n", "line 2: an ID was cut"),
        ("Zoë\n", "not UTF-8"),
    ],
)
def test_a_doubtful_list_is_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_id_list(saved(tmp_path, text, "cp1252"), DataSource(path="people.csv", id="id"))
