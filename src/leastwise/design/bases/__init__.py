"""The functions of a formula that learn a basis from the training rows: `scale`, `poly`, `spline`.

`columns` holds each basis as plain numbers, and computes its columns. `learners` finds those
numbers, in the reads of the table that `passes` makes.
"""
