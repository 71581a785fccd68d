"""The rows of each window of a sorted table, and their sums."""
