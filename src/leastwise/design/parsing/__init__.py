"""From the text of a formula, or of a condition, to terms. Nothing here reads a row.

`formula` parses sums and products of terms, and leaves the arithmetic within them to `expression`.
Both take their text from `tokens`, and their advice from `hints`.
"""
