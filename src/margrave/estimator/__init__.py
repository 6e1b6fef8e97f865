"""What all estimators share: scikit-learn's conventions, input checks and kernel parameters."""
