"""Classes with scikit-learn's interface, for arrays and pipelines."""
