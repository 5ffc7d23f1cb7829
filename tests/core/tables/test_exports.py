"""Files as databases, statistics programs and spreadsheets write them."""

import decimal
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scfe_core.config.sections.data_and_columns import DataSource, FileFormat
from scfe_core.errors import InputError
from scfe_core.tables.column_encoding import Schema
from scfe_core.tables.loading import load_known, load_table, read_cells
from scfe_core.tables.table import Field
from scfe_joint.data.own_table import read_matched_ids
from scfe_joint.report.formatting import cell
from scfe_sites.data.schema import PublicSchema
from scfe_sites.data.schema_draft import draft_schema
from scfe_sites.data.table_reader import read_people
from tests.support.tables import load, read_column, write_columns

CASES = Path(__file__).parents[2] / "cases"


def kinds(loaded):
    return {field.name: field.kind for field in loaded.table.fields}


def workbook(folder, rows, **formats):
    """`formats` are number formats, by column letter."""
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for letter, number_format in formats.items():
        for own in book.active[letter][1:]:
            own.number_format = number_format
    book.save(folder / "table.xlsx")
    return folder / "table.xlsx"


def test_the_side_with_capitals_is_warned_and_can_fold_them():
    alice, path = load(CASES / "ids-alice-email.csv"), CASES / "ids-bob-email.csv"
    assert alice.warnings == ()
    assert "`data.id_case: lower`" in load(path).warnings[0]
    for id_case, shared in (("keep", 180), ("lower", 300)):
        bob = load(path, id_case=id_case)
        assert (len(set(alice.table.ids) & set(bob.table.ids)), bob.warnings) == (shared, ())


def test_capitals_in_every_id_are_a_format(tmp_path):
    assert load(write_columns(tmp_path, id=["P1", "P2", "3"], x=[1, 2, 3])).warnings == ()


@pytest.mark.parametrize(("ids", "setting"), [(["ab", "Ab"], {"id_case": "lower"}), (["7", "7.0"], {})])
def test_two_spellings_of_one_id_are_a_duplicate(tmp_path, ids, setting):
    with pytest.raises(InputError, match="lines 2, 3: duplicate ID"):
        load(write_columns(tmp_path, id=ids, x=[1, 2]), **setting)


def test_whole_ids_lose_their_decimals(tmp_path):
    assert load(CASES / "ids-bob-float.csv").table.ids[0] == "1000"
    assert set(load(CASES / "ids-bob-float.csv").table.ids) <= set(
        load(CASES / "ids-alice-int.csv").table.ids
    )
    assert load(CASES / "decimal-ids.parquet").table.ids[:2] == ("1000", "1001")
    pd.DataFrame({"id": [decimal.Decimal("0.000"), decimal.Decimal("12.000")], "x": [1, 2]}).to_parquet(
        tmp_path / "t.parquet"
    )
    assert load(tmp_path / "t.parquet").table.ids == ("0", "12")
    kept = ["12.000", "1.10", "007.0", "a1.0"]
    assert load(write_columns(tmp_path, id=kept, x=[1, 2, 3, 4])).table.ids == tuple(kept)


def test_matched_ids_are_spelt_as_the_table_spells_them(tmp_path):
    (path := tmp_path / "matched.txt").write_text("1000.0\nAnn@example.org\n")
    source = DataSource(path=path, id="id", matched_ids=path, id_case="lower")
    assert read_matched_ids(SimpleNamespace(data=source)) == ["1000", "ann@example.org"]


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(typed=st.text("01.,- aAİẞ１", min_size=1, max_size=6), id_case=st.sampled_from([None, "lower"]))
def test_a_typed_id_gets_the_spelling_that_the_table_gives_it(tmp_path_factory, typed, id_case):
    path = write_columns(tmp_path_factory.getbasetemp(), id=[f"1{typed}", "other"], x=[1, 2])
    source = DataSource(path=path, id="id", id_case=id_case)
    person = load_table(source, {}).table.ids[0]
    assert source.canonical_id(f"1{typed}") == source.canonical_id(person) == person


@pytest.mark.parametrize("closing", ['said "hi" twice', '5 ft 10"'])
def test_stray_quotes_never_swallow_rows(tmp_path, closing):
    text = (CASES / "stray-quote.tsv").read_text().replace('said "hi" twice', closing)
    (tmp_path / "t.tsv").write_text(text)
    with pytest.raises(InputError, match=r"line 11: a quote .* to line 91"):
        load(tmp_path / "t.tsv")


def test_line_breaks_in_cells_do_not_hide_the_separator(tmp_path):
    assert load(CASES / "multi-line.csv").table.names[0] == "x"
    (tmp_path / "t.csv").write_text('"A\nlong\ntitle"\nid,x,v\np1,1,"a, b\nc, d" \np2,2,"e\n""f"""\n')
    assert load(tmp_path / "t.csv").table.fields[1].labels == ("a, b c, d", 'e "f"')


def test_a_saved_row_index_is_no_input(tmp_path):
    assert load(CASES / "pandas-index.parquet").table.names == ["x"]
    pd.read_parquet(CASES / "pandas-index.parquet").to_csv(tmp_path / "t.csv")
    assert load(tmp_path / "t.csv").table.names == ["x"]


def test_a_model_that_uses_the_row_index_still_finds_it():
    known = [Field(name="__index_level_0__", kind="integer")]
    source = DataSource(path=CASES / "pandas-index.parquet", id="id")
    assert load_known(source, known).values[0, 0] == 11841


def test_a_category_in_parquet_stays_one(tmp_path):
    assert kinds(load(CASES / "branch-codes.parquet"))["branch"] == "category"
    frame = pd.read_parquet(CASES / "branch-codes.parquet")
    frame.assign(branch=frame.branch.astype(int).astype("category")).to_parquet(tmp_path / "t.parquet")
    assert kinds(load(tmp_path / "t.parquet"))["branch"] == "category"
    assert kinds(load(tmp_path / "t.parquet", {"branch": {"type": "integer"}}))["branch"] == "integer"


def test_formulas_without_values_are_refused_in_a_column_in_use():
    with pytest.raises(InputError, match=r"rows 3, 5, .* and 55 more: `v` has formulas without saved values"):
        load(CASES / "formulas.xlsx")
    assert load(CASES / "formulas.xlsx", {"v": {"type": "ignore"}}).table.names == ["x"]


def test_a_row_of_formulas_is_not_taken_for_an_empty_one(tmp_path):
    with pytest.raises(InputError, match="row 3: `id` has formulas"):
        load(workbook(tmp_path, [["id", "x"], [1, 1.5], ["=A2+1", "=B2"], [3, 2.5]]))


def test_formatted_blanks_and_formulas_that_give_nothing_are_missing(tmp_path):
    path = workbook(tmp_path, [["id", "x"], [1, 1.5], [2, None], [3, '=""'], [4, 2.5]], B="0.0")
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "saved.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'<c r="B4"', b'<c r="B4" t="str"'))
    np.testing.assert_equal(load(tmp_path / "saved.xlsx").table.values[:, 0], [1.5, np.nan, np.nan, 2.5])


@pytest.mark.parametrize("mark", [".", ","])
def test_a_percentage_reads_the_same_from_a_workbook_and_from_its_csv(tmp_path, mark):
    rows = [["id", "x", "y"], ["p0", 0.07, 1.5], ["p1", 0.125, 2], ["p2", 1, 3], ["Total", 1.195, 6.5]]
    book = workbook(tmp_path, rows, B="0.0%", C='0.0"%"')
    texts = {"x": ["7.0%", "12.5%", "100.0%"], "y": ["1.5%", "2.0%", "3.0%"]}
    saved = write_columns(tmp_path, **{n: [t.replace(".", mark) for t in c] for n, c in texts.items()})
    from_book, from_csv = load(book, decimal=mark).table, load(saved).table
    assert from_book.values[:, 0].tolist() == [7, 12.5, 100]
    assert from_book.digest() == from_csv.digest()
    source = DataSource(path=book, id="id", decimal=mark)
    for fields in (from_book.fields, from_csv.fields):
        assert load_known(source, fields).digest() == from_csv.digest()
    stored = Field.model_validate_json('{"name": "x", "kind": "number", "decimals": 3, "labels": []}')
    assert load_known(source, [stored]).values[:, 0].tolist() == [0.07, 0.125, 1]


def test_a_site_reads_a_percentage_in_the_unit_of_the_schema(tmp_path):
    book = workbook(tmp_path, [["id", "x", "y"], ["p0", 0.125, 0.125]], B="0%", C="0%")
    columns = {"x": {"range": [0, 100]}, "y": {"range": [0, 1]}}
    schema = PublicSchema.model_validate({"target": "t", "classes": ["a", "b"], "columns": columns})
    assert read_people(DataSource(path=book, id="id"), schema).values.tolist() == [[12.5, 0.125]]


def test_dates_and_postcodes_as_programs_export_them():
    assert kinds(load(CASES / "postgres-times.csv"))["v"] == "date"
    for rules in ({}, {name: {"type": "date"} for name in ("iso_basic", "month_name", "iso_month", "sas")}):
        first = load(CASES / "dates.csv", rules, target="y").table.to_frame().iloc[0].to_dict()
        assert first == {
            "iso_basic": "2014-08-14",
            "month_name": "2014-05-01",
            "iso_month": "2014-05-01",
            "sas": "2014-05-07",
            "compact": "2014-05-07",
            "zipcode": "98102",
        }


@pytest.mark.parametrize(
    ("cells", "kind", "first"),
    [
        (["07MAY2014:10:30:00", "16jun2014:00:00:00"], "date", "2014-05-07"),
        (["05/2014", "11/2015"], "date", "2014-05-01"),
        (["2008-09", "2009-10", "2010-11"], "category", "2008-09"),
        (["1234-05", "5678-11"], "category", "1234-05"),
        (["20140507", "20140508", "20149999"], "integer", 20140507),
    ],
)
def test_codes_that_resemble_dates_are_told_from_them(tmp_path, cells, kind, first):
    field, values = read_column(tmp_path, cells)
    assert (field.kind, values[0]) == (kind, first)


def test_a_month_with_two_digits_is_warned_of(tmp_path):
    path = write_columns(tmp_path, x=["May-14", "Oct-15"])
    assert "data.date_format" in load(path).warnings[0]
    assert kinds(load(path, date_format="%b-%y")) == {"x": "date"}


@pytest.mark.parametrize(("suffix", "program"), [(".dta", "Stata"), (".sav", "SPSS"), (".sas7bdat", "SAS")])
def test_a_statistics_program_is_named(tmp_path, suffix, program):
    (path := tmp_path / f"loans{suffix}").write_bytes((CASES / "loans.dta").read_bytes())
    with pytest.raises(InputError, match=f"{program} files are not read"):
        load(path)


def test_a_row_that_was_not_split_is_never_quoted():
    with pytest.raises(InputError, match=r"only one column.*data\.separator") as caught:
        read_cells(CASES / "spaces.data", FileFormat())
    assert "K1" not in str(caught.value)
    cells = read_cells(CASES / "spaces.data", FileFormat(separator="space", names=tuple("abcd")))
    assert cells.iloc[0].tolist() == ["K1", "11", "1236", "2"]


@pytest.mark.parametrize("rules", [{}, {"flux": {"type": "number"}}])
def test_huge_numbers_keep_their_few_digits(tmp_path, rules):
    pd.read_csv(CASES / "huge-numbers.csv").to_csv(tmp_path / "t.csv", index_label="id")
    table = load(tmp_path / "t.csv", rules, target="y").table
    column = Schema.fit(table).columns[0]
    assert (column.name, column.kind) == ("flux", "number")
    assert cell(column.field.show(column.round(np.array([7.94685237350139e18]))[0])) == "7.9469e+18"
    np.testing.assert_array_equal(column.round(table.values[:, 0]), table.values[:, 0])


def test_a_schema_can_be_drafted_from_huge_numbers(tmp_path):
    path = write_columns(tmp_path, flux=["1.5e+18", "2.25e+18", "7e+18"], x=[1, 2, 3], y=["a", "b", "a"])
    loaded = load(path, target="y")
    assert draft_schema(loaded.table, loaded.target).columns["flux"].range == (1.5e18, 2.25e18, 7e18)


def test_long_keys_are_told_from_large_rounded_amounts(tmp_path):
    drawn = np.random.default_rng(0).choice(np.arange(10_000, 99_999), 60, replace=False).tolist()
    path = write_columns(tmp_path, debt=[n * 10**8 for n in drawn], ref=[n * 10**14 + n for n in drawn])
    assert load(path).table.names == ["debt"]
