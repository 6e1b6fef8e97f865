"""scikit-learn's SVM tests, run from its installed package with our classes in their place."""

import re
import subprocess
import sys

RUNNER = """
import sys, pytest, margrave, sklearn.svm
for name in ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"):
    setattr(sklearn.svm, name, getattr(margrave, name))
modules = ["sklearn.svm.tests.test_svm", "sklearn.svm.tests.test_sparse"]
sys.exit(pytest.main(["--pyargs", *modules, "-q", "-rf", "-pno:cacheprovider"]))
"""

# Each difference is on the page about moving from scikit-learn.
EXPECTED_FAILURES = {
    "test_tweak_params": "private name",
    "test_gamma_scale": "private name",
    "test_svc_raises_error_internal_representation": "private name",
    "test_svc_nonfinite_params": "wording",
    "test_negative_sample_weights_mask_all_samples": "wording",
    "test_negative_weights_svc_leave_just_one_label": "negative weights are refused",
    "test_negative_weights_svc_leave_two_labels": "negative weights are refused",
    "test_negative_weight_equal_coeffs": "negative weights are refused",
    "test_bad_input": "a model fitted on dense rows predicts sparse ones",
    "test_precomputed": "two routes to one optimum agree to tol, not to the digit",
    "test_svc_clone_with_callable_kernel": "two routes to one optimum agree to tol",
    "test_svr_errors": "a kernel function's result is checked in fit",
    "test_custom_kernel_not_array_input": "a kernel function gets only the support vectors",
    "test_libsvm_convergence_warnings": "max_iter warns only if tol was missed",
    "test_timeout": "max_iter warns only if tol was missed",
    "test_probability_raises_futurewarning": "probability is not deprecated",
    "test_svc_nusvc_probA_probB_deprecated": "probability is not deprecated",
}


def test_only_known_differences_fail(tmp_path):
    command = [sys.executable, "-c", RUNNER]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert int(re.findall(r"(\d+) passed", report)[-1]) > 200, report
    assert set(re.findall(r"^FAILED \S*::(\w+)", report, re.M)) <= set(EXPECTED_FAILURES), report
