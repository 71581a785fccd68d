"""Every field that a saved file may hold. docs/model-format.md says what they mean.

These names are a promise to files that already exist, so they do not follow the live classes.
A schema gives only types. What else a file must satisfy is in `saving.validation`.
"""
