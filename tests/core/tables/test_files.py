"""However a table was saved, it reads as the clean file does, or the message names the cause."""

import datetime
import unicodedata

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scfe_core import limits
from scfe_core.config.sections.data_and_columns import FileFormat
from scfe_core.errors import InputError
from scfe_core.tables.loading import read_cells
from scfe_core.tables.readers import files
from tests.support.tables import load

HEADER = ["id", "age", "income", "joined", "city"]
ROWS = [
    ["007", 34, 1250.5, "2021-03-25", "Zürich"],
    ["010", 51, None, "2019-11-02", "Leeds"],
    ["123", 27, 980.25, "2023-01-30", "Zürich"],
    ["045", 68, 30100.75, "2020-07-14", "São Paulo"],
]
FRAME = pd.DataFrame(ROWS, columns=HEADER)
CLEAN = FRAME.to_csv(index=False)
BODY = CLEAN.partition("\n")[2]

SAVED_AS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + FRAME.to_csv(index=False, quoting=1),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "pipes": FRAME.to_csv(index=False, sep="|"),
    "semicolons and decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "commas and quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "declared separator": "sep=;\n" + FRAME.to_csv(index=False, sep=";"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,,,\n\n"),
    "title": "Customers, March\n\n" + CLEAN,
    "padded title": "Customers,,,,\nExported by,the office,,,\n" + CLEAN,
    "spaces around cells": CLEAN.replace(",", " , "),
    "another letter case": "ID,Age,INCOME,Joined,City\n" + BODY,
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "totals": CLEAN + "Total,180,32331.5,,\n",
}


def content(loaded):
    table = loaded.table
    assert [name.lower() for name in table.names] == HEADER[1:]
    return [
        [person, *(field.show(value) for field, value in zip(table.fields, row, strict=True))]
        for person, row in zip(table.ids, table.values.tolist(), strict=True)
    ]


def save(folder, text, encoding="utf-8", name="table.csv"):
    (folder / name).write_bytes(text.encode(encoding))
    return folder / name


@pytest.mark.parametrize("way", SAVED_AS)
def test_text_files_read_like_the_clean_one(tmp_path, way):
    assert content(load(save(tmp_path, SAVED_AS[way]))) == ROWS


@pytest.mark.parametrize("way", SAVED_AS)
def test_cells_saved_again_as_a_default_csv_read_the_same(tmp_path, way):
    cells = read_cells(save(tmp_path, SAVED_AS[way]), FileFormat())
    assert content(load(save(tmp_path, cells.to_csv(index=False)))) == ROWS


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_asked_for_and_then_read(tmp_path, encoding):
    path = save(tmp_path, CLEAN, encoding)
    with pytest.raises(InputError, match=r"data\.encoding"):
        load(path)
    assert content(load(path, encoding=encoding)) == ROWS


def test_one_byte_in_another_encoding_is_named_by_its_line(tmp_path):
    path = save(tmp_path, CLEAN)
    path.write_bytes(path.read_bytes().replace("ã".encode(), "ã".encode("cp1252")))
    with pytest.raises(InputError, match="line 5: this is not utf-8 text"):
        load(path)


def test_a_file_without_a_header_needs_names(tmp_path):
    path = save(tmp_path, BODY)
    with pytest.raises(InputError, match=r"no header.*data\.names"):
        load(path)
    assert content(load(path, names=HEADER)) == ROWS


def test_names_replace_the_header_on_the_given_line(tmp_path):
    path = save(tmp_path, "a,b,c,d,e\nv,w,x,y,z\n" + BODY)
    assert content(load(path, names=HEADER, header_line=2)) == ROWS


def test_parquet_keeps_its_types_and_has_the_same_digest(tmp_path):
    typed = FRAME.assign(joined=pd.to_datetime(FRAME.joined), city=FRAME.city.astype("category"))
    typed[::-1].to_parquet(tmp_path / "table.parquet", index=False)
    loaded = load(tmp_path / "table.parquet")
    assert content(loaded) == ROWS[::-1]
    assert loaded.table.digest() == load(save(tmp_path, CLEAN)).table.digest()
    assert loaded.table.digest() != load(save(tmp_path, CLEAN.replace("34", "35"))).table.digest()


def test_excel_reads_as_it_is_shown(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes", "Owner"])
    book.active.append(["See the next sheet", "Sales"])
    sheet = book.create_sheet("People")
    for row in (["Customers"], [], HEADER):
        sheet.append(row)
    for person, age, income, joined, city in ROWS:
        sheet.append([int(person), age, income, datetime.date.fromisoformat(joined), city])
        sheet.cell(sheet.max_row, 1).number_format = "000"
    book.save(path := tmp_path / "table.xlsx")
    assert content(load(path, sheet="people")) == ROWS
    with pytest.raises(InputError, match=r"data\.sheet"):
        load(path)
    with pytest.raises(InputError, match="one of: Sheet, People"):
        load(path, sheet="Staff")


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("t.csv", "", "is empty"),
        ("t.csv", "id,age\n", "a header but no rows"),
        ("t.csv", CLEAN + "200,40\n", "line 6: 2 cells, but 5"),
        ("t.csv", CLEAN + "200,40,1,2020-01-01,Leeds,UK\n", "line 6: 6 cells, but 5"),
        ("t.csv", CLEAN.replace("Leeds", '"Leeds'), "line 3: a quote is never closed"),
        ("t.csv", CLEAN.replace("income", "Age"), "columns 2 and 3 have the same name"),
        ("t.xlsx", CLEAN, "not an Excel workbook"),
        ("t.parquet", CLEAN, "not a Parquet file"),
        ("t.xls", CLEAN, "save it as CSV"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(tmp_path, name, text, cause):
    with pytest.raises(InputError, match=cause):
        load(save(tmp_path, text, name=name))


def test_an_absent_file_or_a_folder_is_refused(tmp_path):
    for path in (tmp_path / "absent.csv", tmp_path):
        with pytest.raises(InputError, match="cannot read"):
            load(path)


@pytest.mark.parametrize(
    ("module", "limit", "value"),
    [(limits, "MAX_ROWS", 3), (limits, "MAX_CELLS", 19), (files, "MAX_FILE_BYTES", 99)],
)
@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.xlsx"])
def test_a_file_past_a_limit_is_refused(tmp_path, monkeypatch, module, limit, value, name):
    write = {"t.csv": FRAME.to_csv, "t.parquet": FRAME.to_parquet, "t.xlsx": FRAME.to_excel}[name]
    write(tmp_path / name, index=False)
    monkeypatch.setattr(module, limit, value)
    with pytest.raises(InputError, match="the limit of"):
        load(tmp_path / name)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(at=st.integers(0, len(CLEAN)), cut=st.integers(0, 8), typed=st.text('",;\t\n\0 .-e19é', max_size=4))
def test_a_slip_of_the_hand_gives_a_table_or_a_clear_error(tmp_path_factory, at, cut, typed):
    path = save(tmp_path_factory.getbasetemp(), CLEAN[:at] + typed + CLEAN[at + cut :], name="slip.csv")
    try:
        table = load(path).table
    except InputError as error:
        assert "slip.csv" in error.message
        assert "Zürich" not in str(error)
    else:
        assert table.values.shape == (len(set(table.ids)), len(table.fields))
