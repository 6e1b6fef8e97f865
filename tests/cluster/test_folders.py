"""The command on a folder of Parquet files, against the same rows in one file."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from cut_up import frame, named, problem, uneven

import margrave
from margrave.cli import command
from margrave.io import parquet

ROWS = 1400


def run(line, status=0):
    result = CliRunner().invoke(command, line.split())
    assert result.exit_code == status, result.output
    return result


def write(table, sizes):
    table.to_parquet("whole.parquet")
    ends = np.cumsum([0, *sizes])
    for number in range(len(sizes)):
        part = table.iloc[ends[number] : ends[number + 1]]
        part.to_parquet(f"parts/part.{7 + number}.parquet", row_group_size=300)


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(parquet, "_PIECE_CELLS", 4000)
    (X, y), every = problem(ROWS), np.arange(ROWS)
    table = named(X).assign(
        id=every,
        a=np.where(every % 9, X[:, 0], np.nan),
        colour=np.where(every > 1390, "rare", np.array(["red", "blue"])[every % 2]),
        # The first file's dates could be month first.
        day=[f"{1 + n % (12 if n < 700 else 28):02}/03/2020" for n in every],
        w=every % 4,
        kind=np.where(every % 50, np.array(["no", "yes"])[y], None),
    )
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/_SUCCESS").touch()
    write(table, [size for size in uneven(ROWS) if size] + [0])
    return table


@pytest.fixture
def there(cluster):
    return f"--scheduler {cluster.scheduler_address}"


@pytest.mark.parametrize("method", ["svc --tol 1e-8", "local --tol 1e-8", "proximal -C 1"])
def test_the_same_model_and_preparation(table, there, method):
    options = f"--target kind --weight w --method {method}"
    whole = run(f"train whole.parquet -o whole {options}").stderr
    spread = run(f"train parts -o spread {options} {there}").stderr
    assert spread.splitlines()[:-2] == whole.splitlines()[:-2]
    expected, found = margrave.load("whole"), margrave.load("spread")
    assert (found.preparation, found.target) == (expected.preparation, expected.target)
    values = found.decision_function(table), expected.decision_function(table)
    np.testing.assert_allclose(*values, atol=1e-5)


def test_a_folder_needs_no_cluster(table):
    table.to_csv("parts/notes.csv")
    assert "not Parquet: notes.csv" in run("train parts --target kind -o parts/model").stderr
    run("train whole.parquet --target kind -o whole")
    line = "--decision-values --keep id"
    expected = run(f"predict whole whole.parquet {line}").stdout
    assert run(f"predict parts/model parts {line}").stdout == expected


def test_folders_named_for_a_value_are_a_column(table, there):
    table.dropna().to_parquet("hive", partition_cols=["kind"])
    said = run(f"train hive --target kind -o model --method proximal {there}").stderr
    assert f"yes ({(table.dropna().kind == 'yes').sum()})" in said


def test_workers_of_its_own_and_a_file_that_is_not_parquet(table):
    table.to_csv("whole.csv", index=False)
    run("train whole.csv --target kind -o spread --method proximal --workers 1")
    run("train whole.csv --target kind -o whole --method proximal")
    values = (margrave.load(name).decision_function(table) for name in ("whole", "spread"))
    np.testing.assert_allclose(*values, atol=1e-7)


def test_resuming_and_lazy_predictions(table, there, client):
    run("train whole.parquet --target kind -o first")
    run(f"train parts -o second --resume first -C 3 {there}")
    model, table = margrave.load("second"), table[700:].dropna()
    assert model.estimator.C == 3 and model.estimator.kkt_gap_ <= 1e-3
    lazy = frame(table, (300, 0, len(table) - 300))
    np.testing.assert_array_equal(model.predict(lazy).compute(), model.predict(table))
    assert model.score(lazy, lazy.kind) == pytest.approx(model.score(table, table.kind))


def test_tune(there, cluster):
    line, before = "--target kind -o model --grid C=1,9 --gamma 0.1", cluster.scheduler.n_tasks
    scores = [
        [row.split()[:3] for row in run(f"tune {data} {line}").stdout.splitlines()]
        for data in ("whole.parquet", f"parts {there}")
    ]
    assert scores[0] == scores[1] and cluster.scheduler.n_tasks >= before + 5


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--target kind --method twin", "twin cannot train on a cluster"),
        ("--target b", "svr cannot train on a cluster"),
        ("--target kind --plot a.png", "--plot needs the rows here"),
        ("--target kind --workers 2", "not both"),
    ],
)
def test_what_a_cluster_cannot_do(there, options, cause):
    assert cause in run(f"train parts -o model {options} {there}", 2).stderr


def test_a_column_whose_files_would_be_read_differently_is_refused(table, there):
    spelt = [f"1.{n + 100}" if n < 700 else f"{n},5" for n in range(ROWS)]
    write(table.assign(b=spelt), [700, 700, 0, 0, 0])
    said = run(f"train parts --target kind -o model {there}", 1).stderr
    assert "row 2, column 'b': '1.101' is read differently" in said


def test_faulty_folders_are_named(table, tmp_path):
    assert "replace an input" in run("train parts --target kind -o parts/part.7.parquet", 2).stderr
    table.drop(columns="c").to_parquet("parts/z.parquet")
    assert "only one has c" in run("train parts --target kind -o model", 1).stderr
    pd.DataFrame(table).assign(c="word").to_parquet("parts/z.parquet")
    assert "incompatible types" in run("train parts --target kind -o model", 1).stderr
    (tmp_path / "parts/z.parquet").write_bytes(b"PAR1 cut short")
    assert "z.parquet" in run("train parts --target kind -o model", 1).stderr
    (tmp_path / "empty").mkdir()
    assert "no Parquet files" in run("train empty --target kind -o model", 1).stderr
