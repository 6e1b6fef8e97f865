"""scikit-learn's SVM tests, run from its installed package with our classes in their place."""

import re
import subprocess
import sys

RUNNER = """
import sys, pytest, margrave, sklearn.svm
for name in ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"):
    setattr(sklearn.svm, name, getattr(margrave, name))
modules = ["sklearn.svm.tests.test_svm", "sklearn.svm.tests.test_sparse"]
sys.exit(pytest.main(["--pyargs", *modules, "-q", "-rf", "-pno:cacheprovider", "-k", "not linearsv"]))
"""

EXPECTED_FAILURES = {}


def test_only_known_differences_fail(tmp_path):
    command = [sys.executable, "-c", RUNNER]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert int(re.findall(r"(\d+) passed", report)[-1]) > 80, report
    assert set(re.findall(r"^FAILED \S*::(\w+)", report, re.M)) <= set(EXPECTED_FAILURES), report
