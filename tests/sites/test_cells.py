"""One row of a site's table never changes how another is read."""

import re

import numpy as np
import pytest

from scfe_core.config.sections.data_and_columns import DataSource
from scfe_core.errors import InputError
from scfe_sites.data.schema import PublicSchema
from scfe_sites.data.table_reader import read_people, read_rows
from scfe_sites.site.attributions import choose
from scfe_sites.site.server import Site
from tests.support.sites import changed, rehearse

AMOUNT = {"range": [0, 5000], "missing": True}
PRECISE = AMOUNT | {"decimals": 3}
WHOLE = AMOUNT | {"type": "integer"}
YES_NO = {"type": "category", "categories": ["no", "yes"], "missing": True}
COUNTRY = YES_NO | {"categories": ["DE", "FR"]}
DATE = {"type": "date", "range": ["2020-01-01", "2025-01-01"]}
BLANK, OTHER = np.nan, 2


def table(folder, column, cells, separator=",", beside="1", **settings):
    """`beside` is in the last row's other column."""
    others = ["1"] * (len(cells) - 1) + [beside]
    lines = [
        ["id", "x", "z", "y"],
        *([f"p{at}", f'"{x}"', f'"{z}"', "a"] for at, (x, z) in enumerate(zip(cells, others, strict=True))),
    ]
    (folder / "data.csv").write_text("\n".join(map(separator.join, lines)), "utf-8")
    schema = PublicSchema(target="y", classes=("a", "b"), columns={"x": column, "z": AMOUNT})
    return DataSource(path=folder / "data.csv", id="id", **settings), schema


def trained_on(source, schema):
    return read_rows(source, schema, is_offline=False).values[:, 0]


def explained(source, schema):
    return schema.values_of(read_people(source, schema))[:, 0]


@pytest.mark.parametrize(
    ("column", "separator", "cells", "values"),
    [
        (AMOUNT, ",", ["1.234", "2.345", "1,5"], [1.234, 2.345, 1.5]),
        (AMOUNT, ",", ["$1,234", "$1,000.50", "$7"], [1234, 1000.5, 7]),
        (AMOUNT, ";", ["1,234", "2,5", "7", "8", "9", "1.5", "1.5"], [1.234, 2.5, 7, 8, 9, 1.5, 1.5]),
        (AMOUNT, ";", ["1.234", "1.000,5", "2.345"], [1234, 1000.5, 2345]),
        (PRECISE, ";", ["1.234", "-0.345", "1,5"], [1.234, -0.345, 1.5]),
        (PRECISE, "\t", ["1,234", "0,25", "0,25", "NA", "0.5"], [1.234, 0.25, 0.25, BLANK, 0.5]),
        (YES_NO, ",", ["yes", "NA", "-", "no", "maybe"], [1, BLANK, BLANK, 0, OTHER]),
        (YES_NO | {"categories": ["1", "2"]}, ",", ["1.0", "none", "3+"], [0, BLANK, OTHER]),
        (YES_NO | {"categories": ["yes", "None"]}, ",", ["none", "NA", "maybe"], [1, BLANK, OTHER]),
        (COUNTRY, ",", ["NA", "no", "", "FR"], [OTHER, OTHER, BLANK, 1]),
        (DATE, ",", ["2024-03-04", "4 March 2024", "20240305"], [19786, 19786, 19787]),
    ],
)
def test_cells_read_the_same_with_and_without_the_last_row(tmp_path, column, separator, cells, values):
    for count in (len(cells), len(cells) - 1):
        files = table(tmp_path, column, cells[:count], separator)
        np.testing.assert_array_equal(trained_on(*files), values[:count])
        np.testing.assert_array_equal(explained(*files), values[:count])


def test_a_cell_of_another_column_does_not_settle_the_decimal_mark(tmp_path):
    assert trained_on(*table(tmp_path, AMOUNT, ["1.234", "2.345"], beside="1,5")).tolist() == [1.234, 2.345]


def test_a_stray_decimal_mark_is_pointed_out(tmp_path, caplog):
    trained_on(*table(tmp_path, AMOUNT, ["1.234", "2.345", "1,5"]))
    assert "lines 2, 3: in `x`, the mark before three digits is read as a decimal mark" in caplog.text


@pytest.mark.parametrize(
    ("column", "cells", "setting", "first"),
    [
        (AMOUNT, ["1.234", *["1,5"] * 4, *["7"] * 9], {"decimal": ","}, 1234),
        (AMOUNT, ["1,234", "2,345", "1,5"], {"decimal": ","}, 1.234),
        (WHOLE, ["1.234", "1.000.000", "7", "8"], {"decimal": ","}, 1234),
        (DATE, ["04/03/2024", "25/03/2024"], {"date_format": "%d/%m/%Y"}, 19786),
        (DATE, ["03/04/2024", "03/25/2024"], {"date_format": "%m/%d/%Y"}, 19786),
    ],
)
def test_training_needs_a_setting_where_only_the_column_could_tell(tmp_path, column, cells, setting, first):
    files = table(tmp_path, column, cells)
    with pytest.raises(InputError, match="reads each cell alone") as refusal:
        trained_on(*files)
    assert f"data.{next(iter(setting))}" in refusal.value.hint
    assert explained(*files)[0] == first
    assert trained_on(*table(tmp_path, column, cells, **setting))[0] == first


def test_an_id_that_is_asked_for_is_spelt_as_the_tables_are(tmp_path):
    source, schema = table(tmp_path, AMOUNT, ["1", "2"], id_case="lower")
    assert choose(read_people(source, schema), ["P1"], source).ids == ("p1",)


def test_a_cell_that_is_no_number_is_refused(tmp_path):
    with pytest.raises(InputError, match="line 3: `x` has a cell that is not a number"):
        trained_on(*table(tmp_path, AMOUNT, ["1.5", "many"]))


def test_a_site_does_not_start_on_dates_whose_order_is_not_set(tmp_path):
    config = rehearse(tmp_path, count=200, sites=2).sites[0]
    path = config.data.path
    path.write_text(re.sub(r"(\d{4})-(\d\d)-(\d\d)", r"\3/\2/\1", path.read_text()))
    with pytest.raises(InputError, match="order of day and month"):
        Site(config)
    assert len(Site(changed(config, data=changed(config.data, date_format="%d/%m/%Y"))).rows) == 80
