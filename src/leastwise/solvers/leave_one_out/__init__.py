"""Ridge's exact leave-one-out errors, for every target and alpha at once.

`tall` takes them from a decomposition of the columns, and `device` does the same on a GPU. `wide`
takes them from a decomposition of the rows.
"""
