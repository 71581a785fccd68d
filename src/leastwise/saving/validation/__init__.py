"""What a saved file must satisfy beyond its schema's types: shapes, ranges and agreement.

These checks run when a file is opened, never when it is saved. They must accept whatever any
release could write, however degenerate the fit. Their messages use the file's own field names.
"""
