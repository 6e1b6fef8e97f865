"""`margrave svm-train`."""

from pathlib import Path
from typing import Any

import click

from margrave.cli import options
from margrave.cli.console import say, watched
from margrave.cli.startup import importing

_FLAG = click.IntRange(0, 1)


@click.command(
    "svm-train",
    epilog="""\b
Examples:
  margrave svm-train -c 8 -g 0.05 a9a
  margrave svm-train -s 3 -p 0.5 -v 5 houses
  margrave svm-train -w1 3 -w-1 1 -b 1 a9a a9a.model""",
)
@click.option(
    "-s",
    "svm_type",
    type=click.IntRange(0, 4),
    default=0,
    help="0 C-SVC (default), 1 ν-SVC, 2 one-class, 3 ε-SVR, 4 ν-SVR.",
)
@click.option(
    "-t",
    "kernel_type",
    type=click.IntRange(0, 4),
    default=2,
    help="0 linear, 1 polynomial, 2 RBF (default), 3 sigmoid, 4 precomputed.",
)
@click.option("-d", "degree", default=3, help="The polynomial's degree. Default: 3.")
@click.option("-g", "gamma", default=0.0, help="The kernel's γ. Default: 1 / features.")
@click.option("-r", "coef0", default=0.0, help="The kernel's constant. Default: 0.")
@click.option("-c", "C", default=1.0, help="The cost C. Default: 1.")
@click.option("-n", "nu", default=0.5, help="ν. Default: 0.5.")
@click.option("-p", "epsilon", default=0.1, help="The ε of ε-SVR. Default: 0.1.")
@click.option("-m", "cache_size", default=100.0, help="The cache, in MB. Default: 100.")
@click.option("-e", "tol", default=0.001, help="The gap at which to stop. Default: 0.001.")
@click.option("-h", "shrinking", type=_FLAG, default=1, help="Shrinking. Default: 1.")
@click.option("-b", "probability", type=_FLAG, default=0, help="1 to fit probabilities.")
@click.option(
    "-w",
    "weights",
    type=(int, float),
    multiple=True,
    metavar="LABEL WEIGHT",
    help="Multiply C for a class of C-SVC: -w1 3 -w-1 0.5.",
)
@click.option("-v", "folds", type=click.IntRange(2), help="Cross-validate, and save no model.")
@click.option("-q", "quiet", is_flag=True, help="Print no details of the fit.")
@click.argument("path", metavar="TRAINING_FILE", type=options.DATA)
@click.argument("output", metavar="[MODEL_FILE]", type=options.OUTPUT, required=False)
def command(
    svm_type: int,
    kernel_type: int,
    weights: tuple[tuple[int, float], ...],
    folds: int | None,
    quiet: bool,
    path: str,
    output: str | None,
    **parameters: Any,
) -> None:
    """Train a LIBSVM model, as LIBSVM's svm-train does."""
    with importing():
        from margrave.cli.svm_predict import regression_lines
        from margrave.io import libsvm_text
        from margrave.io.libsvm_model import save_libsvm_model
        from margrave.io.libsvm_problem import Problem
        from margrave.io.libsvm_report import result_lines

    output = output or f"{Path(path).name}.model"
    if folds is None:
        options.check_output(output, path)
    if parameters["probability"] and svm_type == 2:
        raise click.UsageError("a one-class SVM has no probability estimates")
    parameters["verbose"] = watched() and not quiet and folds is None
    problem = Problem(libsvm_text.read_file(path), svm_type, kernel_type, parameters)
    for label, weight in weights if problem.labels is not None else ():
        if not problem.weigh(label, weight):
            say(f"WARNING: class label {label} specified in weight is not found")

    if folds is None:
        model = problem.fit()
        for line in () if quiet else result_lines(model, problem.X, problem.y):
            click.echo(line)
        save_libsvm_model(problem.as_in_file(model), output, first_index=0)
    elif svm_type >= 3:
        for line in regression_lines(problem.y, problem.held_out(folds)):
            click.echo(f"Cross Validation {line}")
    else:
        accuracy = (problem.held_out(folds) == problem.y).mean()
        click.echo(f"Cross Validation Accuracy = {100 * accuracy:g}%")
