"""Li, Wang & Hu (2009): an SVM on edge points and k-means centres.

    python -m papers.li_wang_hu DATA

Runs the 4 x 4 checkerboard, its sweeps over the training size and m, iris and forest.
"""

import numpy as np
from matplotlib import pyplot, ticker
from sklearn import svm
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import MinMaxScaler

from margrave import SVC
from margrave.plot import DecisionDisplay, ReductionDisplay
from margrave.plot.style import LINES, series
from margrave.reduce import EdgeKMeans, RandomSubset
from papers import common
from papers.reduction import HEADER, averaged, records, refined_trial, trial

# The paper leaves C and γ to its toolbox's defaults, and does not print them.
ON_BOARD = {"C": 100, "gamma": 2}
ON_IRIS = {"C": 10, "gamma": 1}
ON_FOREST = {"C": 32, "gamma": 8}
CURVES = "all rows", "edges + centres", "edges", "random, as many as edges + centres"


def checkerboard(rows, seed, test_rows=1000):
    X = 4 * np.random.default_rng(seed).random((rows + test_rows, 2))
    y = X.astype(int).sum(axis=1) % 2
    return X[:rows], y[:rows], X[rows:], y[rows:]


def halves(X, y, seed):
    X, T, y, u = train_test_split(X, y, test_size=0.5, stratify=y, random_state=seed)
    scaler = MinMaxScaler().fit(X)
    return scaler.transform(X), y, scaler.transform(T), u


def read_forest(folder, rows):
    path = common.find(folder, "covtype.data", "covtype.data.gz", "covtype.train.npz")
    if path.suffix == ".npz":
        with np.load(path) as arrays:
            X, y = arrays["X"], arrays["y"]
    else:
        table = np.loadtxt(path, int, delimiter=",")
        X, y = table[:, :-1], table[:, -1]
    chosen = np.random.default_rng(0).permutation(np.flatnonzero(np.isin(y, (1, 2, 5))))[:rows]
    return X[chosen].astype(float), y[chosen]


def solver(parameters, options):
    return svm.SVC(**parameters) if options.libsvm else SVC(**parameters, n_jobs=1)


def contest(machine, split, seed, m=8):
    settings = {"random_state": seed, "n_jobs": 1}
    results = {"all rows": trial(None, machine, split)}
    for name, centres in ("edges", 0), ("edges + centres", None):
        results[name] = trial(EdgeKMeans(m, centres, **settings), machine, split)
        subset = RandomSubset(results[name].rows, **settings)
        results[f"random, as many as {name}"] = trial(subset, machine, split)
    if isinstance(machine, SVC):
        refined = refined_trial(EdgeKMeans(m, **settings), machine, split)
        results["*ours:* edges + centres, refined"] = refined
    return results


def compare(title, machine, splits):
    results = averaged(contest(machine, split, seed) for seed, split in enumerate(splits))
    common.show(title, ["", *HEADER], [[name, *each.cells()] for name, each in results.items()])
    return records(results, experiment=title, rows_given=len(splits[0][1]), m=8)


def sweep(settings, machine, repeats):
    """A board's results for each (rows, m). 10,000 test rows keep the curves steady."""
    return [
        averaged(
            contest(machine, checkerboard(rows, seed, 10_000), seed, m) for seed in range(repeats)
        )
        for rows, m in settings
    ]


def report_sweep(name, values, results, axes):
    rows = [
        [f"{value:,}", *(f"{each[curve].accuracy:.2f}" for curve in CURVES)]
        + [f"{each['edges + centres'].rows:,.0f}"]
        + [f"{1000 * sum(each[curve][-2:]):.1f}" for curve in CURVES[:2]]
        for value, each in zip(values, results, strict=True)
    ]
    header = [name, *CURVES, "rows kept", "all rows, ms", "edges + centres, ms"]
    common.show(f"Checkerboard: accuracy in % by {name}", header, rows)
    for number, curve in enumerate(CURVES):
        style = series(number) | {"linestyle": LINES[number], "label": curve}
        axes[0].plot(values, [100 - each[curve].accuracy for each in results], **style)
        axes[1].plot(values, [1000 * sum(each[curve][-2:]) for each in results], **style)
    for ax, label in zip(axes, ["Test error (%)", "Reduction and training (ms)"], strict=True):
        ax.set(xlabel=name, ylabel=label, xscale="log", yscale="log")
        ax.set_xticks(values, [f"{value:,}" for value in values])
        ax.minorticks_off()
        ax.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 3, 5)))
        ax.yaxis.set_major_formatter("{x:g}")


def sweeps(options):
    figure, axes = pyplot.subplots(2, 2, figsize=(9, 6), layout="constrained")
    found = []
    for name, values, settings, column in (
        ("training rows", options.sizes, [(rows, 8) for rows in options.sizes], 0),
        ("neighbours m", options.neighbours, [(1000, m) for m in options.neighbours], 1),
    ):
        results = sweep(settings, solver(ON_BOARD, options), options.repeats)
        report_sweep(name, values, results, axes[:, column])
        for (rows, m), each in zip(settings, results, strict=True):
            found += records(each, experiment=f"Checkerboard by {name}", rows_given=rows, m=m)
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    figure.savefig(options.output / "li_wang_hu_sweeps.png")
    pyplot.close(figure)
    return found


def four_panels(path):
    X, y, X_test, y_test = checkerboard(1000, seed=0)
    figure, axes = pyplot.subplots(2, 2, figsize=(8.4, 8.4), layout="constrained")
    shared = {"feature_names": ["x₁", "x₂"], "legend": False}
    reducer = EdgeKMeans(random_state=0)
    edges = ReductionDisplay.from_reducer(EdgeKMeans(n_clusters=0), X, y, ax=axes[0, 1], **shared)
    axes[0, 1].set_title(f"(b) {edges.kept.total} edge points")
    both = ReductionDisplay.from_reducer(reducer, X, y, ax=axes[1, 0], **shared)
    axes[1, 0].set_title(f"(c) with {both.made.total} centres, outlined")
    for ax, letter, rows in (
        (axes[0, 0], "a", (X, y)),
        (axes[1, 1], "d", reducer.fit_resample(X, y)),
    ):
        model = SVC(**ON_BOARD).fit(*rows)
        DecisionDisplay.from_estimator(model, *rows, ax=ax, **shared)
        ax.set_title(f"({letter}) SVM on {len(rows[1]):,} rows: {model.score(X_test, y_test):.1%}")
    for ax in axes.flat:
        ax.set(xlim=(0, 4), ylim=(0, 4), xticks=range(5), yticks=range(5), aspect="equal")
    figure.supxlabel("Rings are support vectors, and dashes are margins.", size="medium")
    figure.savefig(path)
    pyplot.close(figure)


def main(arguments=None):
    parser = common.parser(__doc__)
    parser.add_argument("--repeats", type=int, default=10, help="of the checkerboard and iris")
    parser.add_argument("--sizes", nargs="+", type=int, default=[500, 1000, 3000, 10_000, 50_000])
    parser.add_argument("--neighbours", nargs="+", type=int, default=[1, 2, 4, 8, 16, 32])
    parser.add_argument("--forest-rows", type=int, default=100_000, help="half are for testing")
    parser.add_argument("--libsvm", action="store_true", help="train with scikit-learn's SVC")
    options = parser.parse_args(arguments)
    iris = common.read_table(options.data, "iris")
    forest = read_forest(options.data, options.forest_rows)
    seeds = range(options.repeats)
    with common.experiment(options):
        for split in checkerboard(5000, 0), halves(forest[0][:4000], forest[1][:4000], 0):
            contest(solver(ON_FOREST, options), split, 0)  # loads the compiled code
        four_panels(options.output / "li_wang_hu_checkerboard.png")
        found = compare(
            "Checkerboard", solver(ON_BOARD, options), [checkerboard(1000, seed) for seed in seeds]
        )
        found += sweeps(options)
        found += compare("Iris", solver(ON_IRIS, options), [halves(*iris, seed) for seed in seeds])
        found += compare("Forest", solver(ON_FOREST, options), [halves(*forest, 0)])
        common.save(options.output / "li_wang_hu.csv", found)


if __name__ == "__main__":
    main()
