"""SVM-HC (Li, Tian, Zhao & Li) against SVM-DC, on five sizes of Adult and of Web.

    python -m papers.svm_hc DATA

Runs both with the printed parameters and with margrave's defaults, then varies α and c.
"""

import numpy as np
from matplotlib import pyplot

from margrave import SVC
from margrave.plot.style import LINES, series
from margrave.reduce import CURE, DensityEdges, RandomSubset
from papers import common
from papers.reduction import HEADER, averaged, records, refined_trial, trial

MACHINE = SVC(C=1, gamma=0.05, n_jobs=1)
SETS = {  # the file, its features, and five of Platt's sizes
    "Adult": ("a9a", 123, [1605, 3185, 6414, 16_100, 32_561]),
    "Web": ("w7a", 300, [2477, 4912, 9888, 17_188, 24_692]),
}
# The paper prints s, p and c. It gives no α, q or K: the first two are CURE's own.
PRINTED_HC = {
    "sample_size": 1220,
    "n_partitions": 50,
    "n_representatives": 10,
    "shrink": 0.3,
    "partial_factor": 3,
    "n_clusters": 40,
    "remove_outliers": True,
}
PRINTED_DC = {"radius": 0.2, "min_samples": 8, "purity": 0.8}
SWEEPS = {
    "shrink": ("shrink α", [0, 0.1, 0.3, 0.5, 0.7, 0.9, 1]),
    "n_representatives": ("representatives c", [1, 2, 5, 10, 20]),
}


def subset(split, rows, seed):
    X, y, X_test, y_test = split
    chosen = np.random.default_rng(seed).permutation(len(y))[:rows]
    return X[chosen], y[chosen], X_test, y_test


def hierarchical(split, seed, **changes):
    settings = {"random_state": seed, "n_jobs": 1} | changes
    return {
        "SVM-HC as printed": trial(CURE(**PRINTED_HC | settings), MACHINE, split),
        "*ours:* SVM-HC": trial(CURE(**settings), MACHINE, split),
    }


def contest(split, seed):
    settings = {"random_state": seed, "n_jobs": 1}
    results = {"all rows": trial(None, MACHINE, split)} | hierarchical(split, seed)
    results["SVM-DC as printed"] = trial(DensityEdges(**PRINTED_DC, **settings), MACHINE, split)
    results["*ours:* SVM-DC"] = trial(DensityEdges(**settings), MACHINE, split)
    same_size = RandomSubset(results["*ours:* SVM-HC"].rows, **settings)
    results["random, as many as our SVM-HC"] = trial(same_size, MACHINE, split)
    for name, reducer in ("SVM-HC", CURE), ("SVM-DC", DensityEdges):
        results[f"*ours:* {name}, refined"] = refined_trial(reducer(**settings), MACHINE, split)
    return dict(sorted(results.items(), key=lambda item: item[0].startswith("*ours:*")))


def majority(split):
    labels = split[-1]
    return 100 * np.unique(labels, return_counts=True)[1].max() / len(labels)


def by_size(name, split, sizes, seeds):
    results = {n: averaged(contest(subset(split, n, seed), seed) for seed in seeds) for n in sizes}
    largest = results[sizes[-1]]

    def cell(each):
        milliseconds = 1000 * (each.reduce_seconds + each.train_seconds)
        return f"{each.accuracy:.2f} ({milliseconds:,.0f})" if each.rows else "no rows"

    common.show(
        f"{name}: accuracy in % (ms to reduce and train); the majority is {majority(split):.2f}%",
        ["training rows", *(f"{size:,}" for size in sizes)],
        [[method, *(cell(results[size][method]) for size in sizes)] for method in largest],
    )
    rows = [[method, *each.cells()] for method, each in largest.items()]
    common.show(f"{name}, {sizes[-1]:,} rows", ["", *HEADER], rows)
    return [row for n in sizes for row in records(results[n], set=name, varied="rows", value=n)]


def by_parameter(name, split, parameter, seeds, ax):
    label, values = SWEEPS[parameter]
    results = [
        averaged(hierarchical(split, seed, **{parameter: value}) for seed in seeds)
        for value in values
    ]
    curves = {method: [each[method].accuracy for each in results] for method in results[0]}
    rows = [[method, *(f"{each:.2f}" for each in curve)] for method, curve in curves.items()]
    common.show(f"{name}: accuracy in % by {label}", [label, *values], rows)
    for number, (method, curve) in enumerate(curves.items()):
        ax.plot(values, curve, LINES[number], label=method.replace("*", ""), **series(number))
    ax.axhline(majority(split), color="0.4", linestyle=":", label="the majority class")
    ax.set(xlabel=label, xticks=values, ylabel=f"Accuracy on {name} (%)")
    pairs = zip(values, results, strict=True)
    return [row for v, each in pairs for row in records(each, set=name, varied=parameter, value=v)]


def main(arguments=None):
    parser = common.parser(__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="seeds to average")
    parser.add_argument("--sizes", nargs="+", type=int, help="default: five for each set")
    options = parser.parse_args(arguments)
    splits = {name: common.read_split(options.data, *each[:2]) for name, each in SETS.items()}
    seeds, found = range(options.repeats), []
    figure, axes = pyplot.subplots(2, 2, figsize=(9, 6), layout="constrained", sharey="row")
    with common.experiment(options):
        for (name, split), row in zip(splits.items(), axes, strict=True):
            sizes = sorted({min(n, len(split[1])) for n in options.sizes or SETS[name][2]})
            contest(subset(split, 5000, 0), 0)  # loads the compiled code
            found += by_size(name, split, sizes, seeds)
            for parameter, ax in zip(SWEEPS, row, strict=True):
                found += by_parameter(name, subset(split, sizes[-1], 0), parameter, seeds, ax)
        figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
        figure.savefig(options.output / "svm_hc_sweeps.png")
        pyplot.close(figure)
        common.save(options.output / "svm_hc.csv", found)


if __name__ == "__main__":
    main()
