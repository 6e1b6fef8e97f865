"""Damaged files of every format: the command succeeds, or says what is wrong."""

import os
import random
import re
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from margrave.cli import command
from margrave.io import container

CASES = int(os.environ.get("MARGRAVE_FUZZ_CASES", 40))
PIECES = b"0|-1|1e999|nan|99999999999|1.5|:|,|;|\"|'|#|%|?|{|@|\xff|\0| |\n".split(b"|")
ARFF = """@relation r
@attribute x numeric
@attribute 'a b' {p, 'q r'}
@attribute day date
@attribute y {yes, no}
@data
1.5,p,2020-01-01,yes
?,'q r',2020-02-01,no
{0 3, 2 2020-03-01, 3 no}
"""


def mutated(content, rng):
    words = re.split(rb"([\s,:]+)", content)
    for _ in range(rng.randint(1, 3)):
        at = min(int(rng.expovariate(4 / len(words))), len(words) - 1)
        words[at] = rng.choice([b"", rng.choice(PIECES), rng.choice(words), words[at] * 2])
    content = b"".join(words)
    return content[: rng.randrange(len(content))] if rng.random() < 0.1 else content


def assert_handled(line):
    result = CliRunner().invoke(command, ["--traceback", *line.split()])
    assert isinstance(result.exception, SystemExit | ValueError | None), repr(result.exception)
    return result.exit_code == 0


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("sample", "line"),
    [
        ("small.txt", "predict arrays.model damaged"),
        ("small.txt", "svm-scale damaged"),
        ("small.txt.model", "svm-predict small.txt damaged out"),
        ("ranges", "svm-scale -r damaged small.txt"),
        ("small.csv", "train damaged --target label -o out"),
        ("small.csv", "predict table.model damaged"),
        ("small.arff", "train damaged -o out"),
        ("small.npz", "predict arrays.model damaged"),
    ],
)
def test_a_damaged_file_is_read_or_refused(run, blobs, people, sample, line):
    Path("small.txt").write_text("".join(Path("train.txt").read_text().splitlines(True)[:8]))
    Path("small.arff").write_text(ARFF)
    people[:8].to_csv("small.csv", index=False)
    np.savez("small.npz", X=blobs[0][:8], y=blobs[1][:8])
    run("train small.txt -o arrays.model")
    run("train small.csv --target label -o table.model")
    run("svm-train -b 1 small.txt")
    run("svm-scale -y 0 1 -s ranges small.txt")
    run(line.replace("damaged", sample))
    rng, outcomes = random.Random(0), set()
    for _ in range(CASES):
        Path("damaged").write_bytes(mutated(Path(sample).read_bytes(), rng))
        outcomes.add(assert_handled(line))
    assert False in outcomes


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("method", ["svc --probability", "svr", "cure", "local", "igepsvm"])
def test_a_model_with_other_contents_and_a_true_checksum_is_used_or_refused(run, people, method):
    target = "age" if method == "svr" else "label"
    run(f"train people.csv --target {target} -o model --method {method}")
    people[:5].to_parquet("rows")
    rng = random.Random(0)
    for _ in range(2 * CASES):
        _, document, arrays = container.read(Path("model").read_bytes())
        parent, key = rng.choice(list(places(document)))
        others = [None, -1, 0, 10**12, 0.5, "a", [], {}, {"array": rng.randrange(len(arrays))}]
        parent[key] = rng.choice(others)
        with Path("damaged").open("wb") as file:
            container.write(file, document, arrays)
        assert_handled("predict damaged rows" + " --probabilities" * ("probability" in method))
        assert_handled("inspect damaged")


def places(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(child, dict | list):
            yield from places(child)
