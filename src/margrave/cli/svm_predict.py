"""`margrave svm-predict`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from margrave.cli import options
from margrave.cli.startup import importing

if TYPE_CHECKING:
    import numpy as np

    from margrave.io.libsvm_text import Lines


@click.command("svm-predict", epilog="\b\nExample:\n  margrave svm-predict test train.model out")
@click.option(
    "-b", "probability", type=click.IntRange(0, 1), default=0, help="1 for probabilities."
)
@click.option("-q", "quiet", is_flag=True, help="Print nothing.")
@click.argument("path", metavar="TEST_FILE", type=options.DATA)
@click.argument("model_path", metavar="MODEL_FILE", type=options.MODEL)
@click.argument("output", metavar="OUTPUT_FILE", type=options.OUTPUT)
def command(probability: int, quiet: bool, path: str, model_path: str, output: str) -> None:
    """Predict with a LIBSVM model, as LIBSVM's svm-predict does."""
    with importing():
        import numpy as np

        from margrave.io import libsvm_text
        from margrave.io.files import opened, replaced
        from margrave.io.libsvm_model import load_libsvm_model

    options.check_output(output, path, model_path)
    tell = (lambda _: None) if quiet else click.echo
    model = load_libsvm_model(model_path, first_index=0)
    if not (hasattr(model, "predict_proba") or hasattr(model, "laplace_scale_")):
        if probability:
            raise click.ClickException("Model does not support probability estimates")
    elif not probability:
        tell("Model supports probability estimates, but disabled in prediction.")
        if hasattr(model, "predict_proba"):
            model.set_params(probability=False)
    elif hasattr(model, "laplace_scale_"):
        tell("Prob. model for test data: target value = predicted value + z,")
        tell(f"z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma={model.laplace_scale_:g}")

    truths, predictions = [], []
    with opened(path) as stream, replaced(output) as file:
        if hasattr(model, "predict_proba"):
            file.write(f"labels {' '.join(map(str, model.classes_))}\n".encode())
        for lines in libsvm_text.stream_lines(libsvm_text.as_text(stream)):
            predicted, text = _predicted(model, lines)
            file.write(text.encode())
            truths.append(lines.y)
            predictions.append(predicted)
    truth, predicted = np.concatenate(truths), np.concatenate(predictions)
    if hasattr(model, "decision_function"):
        correct, total = (truth == predicted).sum(), len(truth)
        tell(f"Accuracy = {correct / total * 100:g}% ({correct}/{total}) (classification)")
    else:
        for line in regression_lines(truth, predicted):
            tell(f"{line} (regression)")


def regression_lines(truth: np.ndarray, predicted: np.ndarray) -> list[str]:
    """LIBSVM's two figures for a regression."""
    import numpy as np

    a, b = truth - truth.mean(), predicted - predicted.mean()
    with np.errstate(all="ignore"):
        return [
            f"Mean squared error = {np.mean((truth - predicted) ** 2):g}",
            f"Squared correlation coefficient = {(a @ b) ** 2 / (a @ a) / (b @ b):g}",
        ]


def _predicted(model: Any, lines: Lines) -> tuple[np.ndarray, str]:
    from margrave.io.libsvm_model import probabilities_as_libsvm
    from margrave.io.new_rows import fitted_to_width

    if model.kernel == "precomputed":
        X = lines.X[:, 1 : model.n_features_in_ + 1]
        if X.shape[1] < model.n_features_in_:
            raise ValueError(
                f"the model needs {model.n_features_in_} kernel values in a row, "
                f"but line {lines.numbers[0]} has at most {X.shape[1]}"
            )
        X = X.toarray()
    else:
        model, X = fitted_to_width(model, lines.X)
    if not hasattr(model, "predict_proba"):
        predicted = model.predict(X)
        return predicted, "".join(f"{value:.17g}\n" for value in predicted.tolist())
    probabilities = probabilities_as_libsvm(model, X)
    predicted = model.classes_[probabilities.argmax(axis=1)]
    form = "%d" + " %g" * len(model.classes_) + "\n"
    rows = zip(predicted.tolist(), probabilities.tolist(), strict=True)
    return predicted, "".join(form % (label, *row) for label, row in rows)
