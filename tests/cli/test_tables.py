"""Training and predicting on tables."""

import csv
import gzip
import json
import re
import unicodedata
from pathlib import Path

import arff
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from shared_data import shared_file
from sklearn import svm
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import margrave

TRAIN = "train people.csv --target label -o model"


def pipeline(estimator):
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    words = make_pipeline(
        SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore")
    )
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")), remainder=words
    )
    return make_pipeline(columns, estimator)


def decisions(run, path, *options):
    lines = run("predict model --decision-values", path, *options).stdout.splitlines()
    return np.array([float(line.rpartition(",")[2]) for line in lines])


def accuracy(run, *arguments):
    run("predict model --metrics scores", *arguments)
    return json.loads(Path("scores").read_text())["accuracy"]


def test_preparation_equals_a_scikit_learn_pipeline(run, people):
    said = run(TRAIN, "--tol", 1e-8).stderr
    assert "identifiers or free text: id, remark" in said
    assert "filled with the median: Größe (2)" in said
    assert "Task: classify label into NA" in said
    X = people.drop(columns=["id", "remark", "label"]).astype({"joined": "int64"})
    expected = pipeline(svm.SVC(tol=1e-8)).fit(X, people["label"])
    assert decisions(run, "people.csv") == pytest.approx(expected.decision_function(X), abs=1e-5)
    assert run("predict model people.csv").stdout.split() == list(expected.predict(X))


@pytest.mark.parametrize("name", ["credit-g.arff", "vote.arff", "diabetes.arff"])
def test_arff_scores_as_a_pipeline_does(run, name):
    path = shared_file(f"raw/{name}")
    content = arff.loads(path.read_text())
    table = pd.DataFrame(content["data"], columns=[name for name, _ in content["attributes"]])
    X, y = table.iloc[:, :-1].fillna(np.nan), table.iloc[:, -1]
    run("train -o model --target class", path)
    assert accuracy(run, path) == pytest.approx(pipeline(svm.SVC()).fit(X, y).score(X, y), abs=0.01)
    assert margrave.load("model").score(X, y) == accuracy(run, path)


def test_the_published_adult_files_need_only_the_position_of_the_target(run):
    with gzip.open(shared_file("raw/adult.data.gz"), "rt") as file:
        Path("part").write_text("".join(file.readlines()[:2000]))
    run("train part --target 15 -o model")
    assert accuracy(run, shared_file("raw/adult.test.gz")) > 0.83
    assert json.loads(Path("scores").read_text())["scored"] == 16_281


def written(**options):
    return lambda table: table.to_csv(**{"index": False} | options)


def edited(pattern, replacement, count=0, **options):
    return lambda table: re.sub(pattern, replacement, written(**options)(table), count=count)


def with_thousands(marks, **options):
    def spelt(number):
        return f"{number:,.2f}".translate(str.maketrans(",.", marks))

    return lambda table: written(**options)(table.assign(income=table["income"].map(spelt)))


FORMS = {
    "byte-order mark": edited("^", "\ufeff"),
    "CRLF": written(lineterminator="\r\n"),
    "mixed line ends": edited("\n", "\r", 5),
    "tabs": written(sep="\t"),
    "decimal commas": written(sep=";", decimal=","),
    "thousands commas": with_thousands(",."),
    "thousands points": with_thousands(".,", sep=";", decimal=","),
    "quoted": written(quoting=csv.QUOTE_ALL),
    "index": written(index=True),
    "title": edited("^", "People, 2024\n\n"),
    "padded title": edited("^", "People,,,,,,,\n,,,,,,,\n"),
    "title and decimal commas": edited("^", "People\n", sep=";", decimal=","),
    "empty rows": edited("\n", "\n\n,,,,,,,\n  \n", 7),
    "spaces": edited(";", " ; ", sep=";"),
    "trailing separator": edited("\n", ",\n"),
    "capitals": lambda table: written()(table.rename(columns=str.upper)),
    "reversed": lambda table: written()(table.iloc[:, ::-1]),
    "separate accents": lambda table: unicodedata.normalize("NFD", written()(table)),
    "NA for missing": written(na_rep="NA"),
    "day first": written(date_format="%d/%m/%Y"),
    "month first": written(date_format="%m/%d/%Y"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_resaved_table_gives_the_same_model_and_predictions(run, people, form):
    Path("other").write_bytes(FORMS[form](people).encode())
    run(TRAIN, "--tol", 1e-9)
    expected = decisions(run, "people.csv")
    assert (decisions(run, "other") == expected).all()
    run("train other --target label -o model --tol 1e-9")
    assert decisions(run, "people.csv") == pytest.approx(expected, abs=1e-6)


def test_parquet_and_data_frames_give_the_same_predictions(run, people):
    run(TRAIN)
    expected, model = decisions(run, "people.csv"), margrave.load("model")
    people.to_parquet("people.parquet")
    assert (decisions(run, "people.parquet") == expected).all()
    views = pa.array(people["country"].tolist(), pa.string_view()).dictionary_encode()
    as_in_polars = pa.table(people).set_column(3, "country", views)
    for frame in (
        people,
        as_in_polars,
        pd.read_csv("people.csv").drop(columns="label"),
    ):  # which loses the NAs
        assert (model.decision_function(frame) == expected).all()
        assert list(model.predict(frame)) == run("predict model people.csv").stdout.split()
    run("train people.parquet --target label -o model")
    assert (decisions(run, "people.csv") == expected).all()


def test_a_table_without_a_header_is_taken_in_the_training_order(run, people):
    run(TRAIN)
    people.drop(columns="label").to_csv("bare", index=False, header=False)
    assert (decisions(run, "bare") == decisions(run, "people.csv")).all()


def test_a_first_row_of_words_is_not_lost_as_a_header(run, refusal):
    Path("data").write_text("low,big,buy\nhigh,small,sell\nlow,small,buy\nhigh,big,sell\n")
    assert "could be names or data" in refusal("train data --target 3 -o model")
    run("train data --target 3 -o model --no-header")
    assert run("predict model data").stdout.split() == ["buy", "sell", "buy", "sell"]


def test_every_row_gets_a_prediction_and_its_chosen_columns(run, people):
    run(TRAIN, "--probability")
    Path("new").write_text(
        "income,joined,country,Größe,age,id\n5,2021-01-01,Mars,,30,007\n,,,,,\n,,,,,#8\n"
    )
    result = run("predict model new --probabilities --keep id --output-header")
    header, *rows = csv.reader(result.stdout.splitlines())
    assert header == ["prediction", "probability NA", "probability yes", "id"]
    assert [row[-1] for row in rows] == ["007", "#8"]
    assert "never saw: country (2)" in result.stderr


@pytest.mark.parametrize(
    ("labels", "printed", "loaded"),
    [
        (["+1", "-1"], ["+1", "-1"], [1, -1]),
        (["10", "9.0"], ["10", "9.0"], [10, 9]),
        (["TRUE", "FALSE"], ["TRUE", "FALSE"], [True, False]),
        (["=1+1", "[bold]<b>"], ["'=1+1", "[bold]<b>"], ["=1+1", "[bold]<b>"]),
        (["@SUM(A1)", "-"], ["'@SUM(A1)", "-"], ["@SUM(A1)", "-"]),
        (['a "b", c', "Ünï"], ['a "b", c', "Ünï"], ['a "b", c', "Ünï"]),
    ],
)
def test_labels_stay_the_users_own_and_stay_text(run, labels, printed, loaded):
    table = pd.DataFrame({"x": [0, 1, 0.1, 0.9, 0, 1], "y": labels * 3})
    table.to_csv("data", index=False)
    run("train data --target y -o model")
    result = run("predict model data")
    assert [row[0] for row in csv.reader(result.stdout.splitlines())] == printed * 3
    assert "Accuracy 100.00%" in result.stderr
    assert margrave.load("model").predict(table).tolist() == loaded * 3


def test_a_weight_counts_as_repeated_rows(run, people):
    weights = np.arange(len(people)) % 3
    people.assign(w=weights).to_csv("weighted", index=False)
    people.loc[people.index.repeat(weights)].to_csv("repeated", index=False)
    options = "--target label -o model --tol 1e-9 --ignore id,remark"
    run(f"train weighted --weight w {options}")
    weighted = decisions(run, "people.csv")
    run("train weighted -o model --resume model")
    assert decisions(run, "people.csv") == pytest.approx(weighted, abs=1e-6)
    run(f"train repeated {options}")
    assert decisions(run, "people.csv") == pytest.approx(weighted, abs=1e-6)


def test_a_regression_works_in_any_units(run, people):
    people.assign(price=1e5 * people["age"] + 3e7).to_csv("data", index=False)
    assert "Task: regress price" in run("train data --target price -o model").stderr
    result = run("predict model data --metrics scores")
    assert json.loads(Path("scores").read_text())["r2"] > 0.95
    predicted = list(map(float, result.stdout.split()))
    assert margrave.load("model").predict(people).tolist() == predicted


def test_a_timestamp_does_not_swamp_the_other_columns(run, blobs):
    X, y, *_ = blobs
    pd.DataFrame(X + np.array([0, 0, 0, 1.7e9])).assign(y=y > 0).to_csv("data", index=False)
    run("train data --target y -o model")
    assert accuracy(run, "data") > 0.85


def test_levels_and_many_categories_stay_bounded(run):
    rows = np.arange(3000)
    doors = np.array(["2", "3", "4", "5more"])[rows % 4]
    table = pd.DataFrame({"doors": doors, "town": [f"t{n % 500}" for n in rows], "y": rows % 2})
    table.to_csv("data", index=False)
    run("train data --target y -o model")
    assert margrave.load("model").estimator.n_features_in_ == 4 + 100
    assert accuracy(run, "data") == 1


def test_a_model_fitted_to_a_data_frame_takes_a_table(run, people):
    X = people[["id", "age"]] / 100
    model = margrave.SVC().fit(X, people["label"])
    margrave.save(model, "model")
    X.iloc[:, ::-1].to_csv("data", index=False)
    assert (decisions(run, "data") == model.decision_function(X)).all()


def test_inspect_describes_the_model(run, people):
    run(TRAIN, "-C", 3)
    text, estimator = run("inspect model").stdout, margrave.load("model").estimator
    for fact in "svc (SVC)", "C=3,", "country: 4 categories", "NA, yes", "format version:  1":
        assert fact in text
    assert re.search(rf"support vectors: +{len(estimator.support_)}\ngap: +\d", text)


ROWS = "1.5,a\n2.5,b\n3.5,a\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("x,y\n", "no rows"),
        (f"x,z\n{ROWS}", "no column 'y'. Its columns are x, z"),
        (f"x,y\n{ROWS}4,b,c\n{ROWS}", "line 5: expected 2 columns, but found 3"),
        (f"x,y\n{ROWS}4\n", "line 5: expected 2 columns, but found 1"),
        (f'x,y\n{ROWS}4,"b\n{ROWS}', "quote"),
        (f"x,y\n{ROWS}#DIV/0!,b\n", "row 4, column 'x': '#DIV/0!' stands among finite numbers"),
        (f"x,y\n{ROWS}inf,b\n", "row 4, column 'x': 'inf'"),
        ('x,y\n"1,234",a\n"2,345",b\n', "decimals or thousands"),
        ("x;y\n1.234;a\n2.345;b\n", "decimals or thousands"),
        ("x,y\n01/02/2024,a\n03/04/2024,b\n", "day first or month first"),
        (f"x,y\n{ROWS}Total,7\n", "row 4: remove this row of totals"),
        ("x,y,y\n1,a,a\n2,b,b\n", "two columns named 'y'"),
        ("x,y\n1,a\n1,b\n", "no column to learn from"),
        (f"x,y\n{ROWS}4,\xe9\n", "Give its --encoding"),
        ("@relation r\n@attribute x real\n@attribute y {a}\n@data\n1,b\n", "line 5"),
        ("PAR1 and no more", "cannot be read as Parquet"),
    ],
)
def test_a_faulty_or_ambiguous_table_names_the_cause(refusal, content, cause):
    Path("data").write_text(content, "latin-1")
    assert cause in refusal("train data --target y -o model")


@pytest.mark.parametrize(
    ("content", "options", "centre"),
    [
        ("x;y\n1.234;a\n2.346;b\n", "--decimal ,", 1790),
        ("x;y\n1.234;a\n2.346;b\n", "--decimal .", 1.79),
        ("x;z;y\n1.234;0,5;a\n2.346;1;b\n", "", 1790),
        ("x,y\n02/01/1970,a\n04/01/1970,b\n", "--date-format %d/%m/%Y", 2 * 86400),
        ("x,y\n1,a\n-999,b\n3,b\n2,a\n", "--missing -999", 2),
        ("x,y\n1,\xe9\n3,b\n", "--encoding cp1252", 2),
        ("x,y\n$1.5,a\n50%,b\n", "", 1),
        ("junk\n1\ta\n3\tb\n", r"--skip 1 --no-header --names x,y --delimiter \t", 2),
    ],
)
def test_options_settle_how_a_table_is_read(run, content, options, centre):
    Path("data").write_text(content, "latin-1")
    run(f"train data --target y -o model {options}")
    assert margrave.load("model").preparation.features[0].centre == pytest.approx(centre)


def test_predict_names_a_missing_column_and_a_bad_cell(run, refusal, people):
    run(TRAIN)
    people.drop(columns="age").to_csv("data", index=False)
    assert "has no column 'age'" in refusal("predict model data")
    people.assign(age="old").to_csv("data", index=False)
    assert "row 1, column 'age': 'old' is not a finite number" in refusal("predict model data")
