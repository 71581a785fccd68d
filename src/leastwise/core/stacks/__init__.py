"""Stacks: the moments of many groups of rows, in arrays."""
