"""Tables 1 to 4 of Chen & Wu (2016): IGEPSVM against GEPSVM, the twin SVM and the SVM.

    python -m papers.chen_wu DATA
    python -m papers.chen_wu DATA --nested --tables 1 3
    python -m papers.chen_wu DATA --full --sets iris wine

The paper reports the ten-fold accuracy of the best parameters, which flatters every method.
--nested chooses the parameters inside each fold instead.
"""

import csv
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler

from margrave import GEPSVM, IGEPSVM, SVC, SearchCV, TwinSVM
from papers import common

LANDMARKS = 300
FILES = {"spect": "spectf"}  # what the paper calls Spect has SPECTF's 44 features
PLAIN = {"whiten": False, "calibrate": False}
UNAIDED = IGEPSVM(balance=False, **PLAIN)


def powers(first, last, step):
    return 2.0 ** np.arange(first, last + 1, step)


FULL = powers(-8, 8, 1)
COARSE_GAMMA = powers(-6, 2, 2)


class Method(NamedTuple):
    printed_as: str
    estimator: object
    linear: dict  # the coarse grids
    rbf: dict | None
    lowest: int = 0  # features are scaled to run from this to 1


def igepsvm(estimator):
    return Method("IGEPSVM", estimator, {"nu": FULL}, {"nu": powers(-8, 2, 2)})


METHODS = {
    "IGEPSVM": igepsvm(UNAIDED),
    "GEPSVM": Method("GEPSVM", GEPSVM(**PLAIN), {"delta": FULL}, {"delta": powers(-8, 0, 4)}),
    "TWSVM": Method(
        "TWSVM",
        TwinSVM(tol=1e-3, **PLAIN),
        {"C": powers(-6, 2, 2), "epsilon": powers(-8, 0, 4)},
        {"C": powers(-4, 0, 2), "epsilon": [2.0**-8]},
    ),
    "SVM": Method("SVM", SVC(), {"C": powers(-4, 8, 2)}, {"C": powers(-1, 8, 3)}),
    # The rest are not in the paper. They are attempts to close the gap to it.
    "centred": igepsvm(UNAIDED)._replace(rbf=None, lowest=-1),
    "balanced": igepsvm(IGEPSVM(**PLAIN)),
    "whitened": igepsvm(IGEPSVM(balance=False, calibrate=False)),
    "whitened+balanced": igepsvm(IGEPSVM(calibrate=False)),
    "default": igepsvm(IGEPSVM()),
}


def search_for(method, kernel, options):
    grid = getattr(method, kernel) | ({"gamma": COARSE_GAMMA} if kernel == "rbf" else {})
    model = clone(method.estimator).set_params(kernel=kernel, n_jobs=1)
    if kernel == "rbf" and "n_landmarks" in model.get_params():
        model.set_params(n_landmarks="all" if options.full else LANDMARKS)
    grid = {f"model__{name}": FULL if options.full else values for name, values in grid.items()}
    pipeline = Pipeline([("scale", MinMaxScaler((method.lowest, 1))), ("model", model)])
    return SearchCV(pipeline, grid, cv=folds(options), refit=False, n_jobs=1, error_score="raise")


def folds(options):
    return StratifiedKFold(options.folds, shuffle=True, random_state=options.seed)


def measure(search, X, y, options):
    """Each fold's accuracy, and the time of one fit with the chosen parameters."""

    def tuned(rows):
        best = search.fit(X[rows], y[rows]).best_params_
        return clone(search.estimator).set_params(**best)

    splits = list(folds(options).split(X, y))
    if options.nested:
        scores = []
        for train, test in splits:
            model = tuned(train).fit(X[train], y[train])
            scores.append(model.score(X[test], y[test]))
    else:
        model = tuned(slice(None))
        results = search.cv_results_
        scores = [results[f"split{i}_test_score"][search.best_index_] for i in range(len(splits))]
    train = splits[0][0]
    scaled = model[0].fit_transform(X[train])
    seconds = min(common.timed(model[-1].fit, scaled, y[train])[1] for _ in range(3))
    chosen = " ".join(f"{name[7:]}={value:g}" for name, value in search.best_params_.items())
    return {
        "accuracy": round(100 * np.mean(scores), 2),
        "std": round(100 * np.std(scores, ddof=1), 2),
        "seconds": seconds,
        "chosen": chosen,
    }


def printed_tables():
    """Chen & Wu's own figures, by table, set and method."""
    tables = {}
    with Path(__file__).with_name("chen_wu_printed.csv").open() as file:
        for row in csv.DictReader(file):
            sets = tables.setdefault(int(row["table"]), {})
            sets.setdefault(row["dataset"], {})[row["method"]] = row
    return tables


def run_table(number, printed, data, options):
    kernel = "linear" if number % 2 else "rbf"
    for name, (X, y) in data.items():
        for label in options.methods:
            method = METHODS[label]
            if name in printed and getattr(method, kernel):
                print(f"Table {number}: {name}, {label}", file=sys.stderr)
                paper = printed[name][method.printed_as]
                yield (
                    {"table": number, "set": name, "method": label}
                    | measure(search_for(method, kernel, options), X, y, options)
                    | {f"printed {key}": float(paper[key]) for key in ("accuracy", "seconds")}
                )


def win_tie_loss(ours, theirs):
    return "-".join(str(np.sum(np.sign(ours - theirs) == sign)) for sign in (1, 0, -1))


def report(number, records):
    sets, labels = (list(dict.fromkeys(each[key] for each in records)) for key in ("set", "method"))

    def column(label, key):
        return np.array([each[key] for each in records if each["method"] == label])

    def cells(label):
        ours, paper = column(label, "accuracy"), column(label, "printed accuracy")
        pairs = [*zip(ours, paper, strict=True), (ours.mean(), paper.mean())]
        cells = [f"{one:.1f} ({other:.1f})" for one, other in pairs]
        times = (1000 * column(label, key).mean() for key in ("seconds", "printed seconds"))
        cells += [f"{ours.mean() - paper.mean():+.1f}", "{:.1f} ({:.1f})".format(*times)]
        if label == "IGEPSVM" or "IGEPSVM" not in labels:
            return [*cells, ""]
        counts = win_tie_loss(column("IGEPSVM", "accuracy"), ours)
        if METHODS[label].printed_as == label:
            counts += f" ({win_tie_loss(column('IGEPSVM', 'printed accuracy'), paper)})"
        return [*cells, counts]

    names = [*sets, "**mean**", "gap to the paper", "mean fit, ms", "IGEPSVM's win-tie-loss"]
    title = f"Table {number}: accuracy in %, ours (printed)"
    common.show(title, ["", *labels], zip(names, *map(cells, labels), strict=True))


def main(arguments=None):
    tables = printed_tables()
    sets = [*tables[1], *tables[3]]
    parser = common.parser(__doc__)
    parser.add_argument("--tables", nargs="+", type=int, choices=tables, default=list(tables))
    parser.add_argument("--sets", nargs="+", choices=sets, default=sets)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--nested", action="store_true", help="about ten times as long")
    parser.add_argument("--full", action="store_true", help="2^-8 to 2^8; every row a landmark")
    parser.add_argument("--folds", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0, help="of the folds")
    options = parser.parse_args(arguments)
    wanted = [name for name in options.sets if any(name in tables[n] for n in options.tables)]
    data = {
        name: common.read_table(options.data, FILES.get(name, name.replace("-", "_")))
        for name in wanted
    }
    stem = "chen_wu" + "_full" * options.full + "_nested" * options.nested
    with common.experiment(options):
        for number in options.tables:
            if records := list(run_table(number, tables[number], data, options)):
                report(number, records)
                common.save(options.output / f"{stem}_table_{number}.csv", records)


if __name__ == "__main__":
    main()
