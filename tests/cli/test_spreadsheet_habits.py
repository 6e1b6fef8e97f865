"""Columns as spreadsheets spell them, and tables that lack a header or a cell."""

import numpy as np
import pandas as pd
import pytest

import margrave

TRAIN = "train people.csv --target label -o model"


def features(run, table, *options):
    """The prepared rows, after training on the table."""
    table.to_csv("people.csv", index=False)
    run(TRAIN, *options)
    return margrave.load("model").transform(pd.read_csv("people.csv", keep_default_na=False))


@pytest.mark.parametrize(
    "form", ["%m/%d/%y", "%d/%m/%y", "%d-%b-%y", "%m-%d-%Y", "%B %d, %Y", "%m/%d/%Y %I:%M %p"]
)
def test_a_date_in_a_spreadsheets_spelling_is_a_date(run, people, form):
    spelt = people.assign(joined=people["joined"].dt.strftime(form))
    assert features(run, spelt) == pytest.approx(features(run, people))


def test_a_year_of_doubtful_century_is_asked_about(run, refusal, people):
    born = (people["joined"] - pd.DateOffset(years=70)).dt.strftime("%m/%d/%y")
    people.assign(joined=born).to_csv("people.csv", index=False)
    assert "either century" in refusal(TRAIN)
    assert "seconds from 1970: joined" in run(TRAIN, "--date-format", "%m/%d/%y").stderr
    run("predict model people.csv")


def test_the_model_knows_the_date_format_that_it_was_told(run, people):
    expected, predictions = features(run, people), run("predict model people.csv").stdout
    spelt = people.assign(joined=people["joined"].dt.strftime("%d%b%Y"))
    assert features(run, spelt, "--date-format", "%d%b%Y") == pytest.approx(expected)
    assert run("predict model people.csv").stdout == predictions


@pytest.mark.parametrize("debit", ["({:,.2f})", "(${:,.2f})", " $({:,.2f})", "$-{:,.2f}"])
def test_an_accountants_debit_is_a_negative_number(run, people, debit):
    people["income"] = (people["income"] - 8000).round(2)
    spelt = [debit.format(-value) if value < 0 else f"${value:,.2f}" for value in people["income"]]
    assert features(run, people.assign(income=spelt)) == pytest.approx(features(run, people))


def test_an_identifier_with_a_gap_is_still_left_out(run, people):
    few = people[:15].assign(id=people["id"].where(people["id"] != 3))
    few.assign(remark=few["remark"].where(few["id"] != 5)).to_csv("people.csv", index=False)
    assert "identifiers or free text: id, remark" in run(TRAIN).stderr


def test_long_numbers_stay_different_labels(run):
    labels = ["9007199254740992", "9007199254740993", "1"] * 10
    pd.DataFrame({"x": [0, 5, 10] * 10, "label": labels}).to_csv("people.csv", index=False)
    run(TRAIN)
    assert run("predict model people.csv").stdout.split() == labels


def test_a_header_that_training_lacked_gets_no_prediction(run, refusal, people):
    words = people[["country", "label"]]
    words.to_csv("bare.csv", index=False, header=False)
    words.to_csv("named.csv", index=False)
    run("train bare.csv --target 2 --no-header -o model")
    assert "--skip 1 --no-header" in refusal("predict model named.csv")
    found = run("predict model named.csv --skip 1 --no-header").stdout
    assert found == run("predict model bare.csv").stdout


def test_a_data_frame_without_names_is_taken_in_the_training_order(run, people):
    people.to_csv("bare.csv", index=False, header=False)
    run("train bare.csv --target 8 -o model")
    frame, model = pd.read_csv("bare.csv", header=None), margrave.load("model")
    expected = np.array(run("predict model bare.csv").stdout.split())
    assert (model.predict(frame) == expected).all()
    assert (model.predict(frame.iloc[:, :-1]) == expected).all()
