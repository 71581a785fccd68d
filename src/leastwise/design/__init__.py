"""From a formula and a table to a model matrix.

A formula becomes columns in three steps:

1. `parsing` turns the text into `terms`: products of columns, each perhaps under `transforms`.
2. `learning` finds what they need in a `dataset`'s training rows: levels, means and `bases`.
3. `encoder` gives each term its columns of the model matrix, and `Encoding.encode` fills them.

`model_matrix` then says which of those columns have a coefficient, and names them by `writing`.

Which columns of the table are used is settled in `opening`, `reading` and `selection`, as a
`specification`, and which rows in `where`, `row_filter` and `folds`. A fit reads the encoded rows
through `rows` and `sample`.
"""
