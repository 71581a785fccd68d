"""Keys: columns, or products of columns, that may have millions of levels.

A key is an absorbed factor, a cluster or a panel's unit. It follows the rule for a category's
levels, but never makes a Python object for each. `Reader.key` codes a chunk's rows, `tally` finds
the levels of a whole table, and `KeyLevels.codes_of` puts any chunk's rows among those.
"""
