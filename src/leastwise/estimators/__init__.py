"""Classes with scikit-learn's interface. Each validates, calls a solver, and sets attributes."""
