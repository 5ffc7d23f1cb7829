"""`computed_by`, with models that scikit-learn, LightGBM and XGBoost really fitted."""

import pickle

import numpy as np
import onnxmltools
import pytest
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from scfe_core.config.sections.data_and_columns import ColumnRule, DataSource, Discover
from scfe_core.errors import InputError
from scfe_core.structure.relations.model_score_columns import check_stored_models, computed_relations
from scfe_core.structure.relations.relation_checks import bind
from scfe_core.structure.schema_fitting import fit_structure
from scfe_core.tables.loading import load_table
from tests.support.lenders import INPUTS, applicants, lightgbm_chances, points

FRAME = applicants()
NUMBERS = ["age", "debt", "monthly income"]


def table_of(folder, scores, frame=FRAME, columns=INPUTS):
    frame[["id", *columns]].assign(score=scores).to_csv(folder / "table.csv", index=False)
    return load_table(DataSource(path=folder / "table.csv", id="id"), {}).table


def fitted(table, source):
    computed = computed_relations(table, {"score": ColumnRule(computed_by=source)})
    return fit_structure(table, {}, (), Discover(), computed)[0]


def assert_follows(folder, source, scores, *, within, columns=INPUTS):
    """On rows that the check has not seen, the column becomes what the model's own library gives."""
    table = table_of(folder, scores(FRAME), columns=columns)
    schema, other = fitted(table, source), applicants(300, seed=1)
    new = schema.adopt(table_of(folder, other.savings, other, columns))
    (relation,) = bind([own for own in schema.relations if own.computation], schema.columns, new.fields)
    followed = relation.force(new.values, relation.derived)[:, relation.derived]
    assert np.abs(followed - scores(other)).max() <= within


@pytest.mark.parametrize(
    ("scale", "within"),
    [
        (lambda chance: chance.round(4), 1e-9),
        (lambda chance: (100 * (1 - chance)).round(1), 0.11),
        (lambda chance: np.log(chance / (1 - chance)).round(3), 0.0011),
        (points, 1),
        (lambda chance: points(chance).clip(560, 650), 1),
        (lambda chance: np.floor(1000 * chance), 1),
    ],
)
def test_a_lightgbm_model_is_followed_on_the_scale_of_its_column(tmp_path, scale, within):
    chances = lightgbm_chances(FRAME, file := tmp_path / "model.txt")
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert_follows(tmp_path, file, lambda rows: scale(chances(rows)), within=within)


def test_a_scikit_learn_pipeline_finds_its_columns_by_name_and_takes_labels_as_text(tmp_path):
    def inputs(rows):
        own = rows[["home", "monthly income", "age"]].astype({"monthly income": np.float32})
        return own.rename(columns={"monthly income": "monthly_income"})

    steps = (OneHotEncoder(), ["home"]), (StandardScaler(), ["monthly_income"]), (StandardScaler(), ["age"])
    model = make_pipeline(make_column_transformer(*steps), LogisticRegression()).fit(
        inputs(FRAME), FRAME.repaid
    )
    (file := tmp_path / "model.onnx").write_bytes(to_onnx(model, inputs(FRAME)[:1]).SerializeToString())
    assert_follows(tmp_path, file, lambda rows: model.predict_proba(inputs(rows))[:, 1].round(4), within=2e-4)


def test_a_model_that_names_no_input_takes_the_other_columns_in_their_order(tmp_path):
    columns = ["monthly income", "age"]
    model = RandomForestRegressor(5, max_depth=4, random_state=0).fit(FRAME[columns].values, FRAME.savings)
    exported = to_onnx(model, np.zeros((1, 2), np.float32))
    (file := tmp_path / "model.onnx").write_bytes(exported.SerializeToString())
    assert_follows(
        tmp_path, file, lambda rows: model.predict(rows[columns].values), within=0.01, columns=columns
    )


def test_an_xgboost_model_takes_blanks_and_the_inputs_that_the_config_lists(tmp_path):
    model = xgboost.XGBClassifier(n_estimators=15, max_depth=3, n_jobs=1)
    model.fit(FRAME[NUMBERS].values, FRAME.repaid == "yes")
    exported = onnxmltools.convert_xgboost(model, initial_types=[("input", FloatTensorType([None, 3]))])
    (file := tmp_path / "model.onnx").write_bytes(exported.SerializeToString())

    def scores(rows):
        return points(model.predict_proba(rows[NUMBERS].values)[:, 1])

    assert_follows(tmp_path, {"file": file, "inputs": NUMBERS}, scores, within=1)
    table = table_of(tmp_path, scores(FRAME))
    with pytest.raises(InputError, match="takes 3 inputs, and would be given 4 columns"):
        fitted(table, file)
    with pytest.raises(InputError, match="does not give the values of `score`"):
        fitted(table, {"file": file, "inputs": NUMBERS[::-1]})


def test_the_scores_of_another_version_of_the_model_are_refused(tmp_path):
    newer = points(lightgbm_chances(FRAME[20:], tmp_path / "newer.txt")(FRAME))
    table = table_of(tmp_path, points(lightgbm_chances(FRAME, file := tmp_path / "model.txt")(FRAME)))
    schema = fitted(table, file)
    check_stored_models(schema, schema.adopt(table))
    with pytest.raises(InputError, match=r"does not give the values of `score`: at best, \d+%"):
        fitted(table_of(tmp_path, newer), file)
    with pytest.raises(InputError, match="no longer matches"):
        check_stored_models(schema, schema.adopt(table_of(tmp_path, newer)))
    with pytest.raises(InputError, match="needs `age`"):
        fitted(table_of(tmp_path, newer, columns=INPUTS[:-1]), file)


def test_a_pickle_and_a_damaged_or_missing_file_are_refused(tmp_path):
    table = table_of(tmp_path, points(lightgbm_chances(FRAME, file := tmp_path / "model.txt")(FRAME)))
    whole = file.read_bytes()
    damaged = whole[:2000], whole.replace(b"num_leaves=", b"leaves=", 1), b"\x08\x07rubbish", b""
    for content in (pickle.dumps(LogisticRegression()), *damaged):
        file.write_bytes(content)
        with pytest.raises(InputError, match="is neither"):
            fitted(table, file)
    with pytest.raises(InputError, match="cannot read"):
        fitted(table, tmp_path / "absent.onnx")
