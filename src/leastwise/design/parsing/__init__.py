"""From the text of a formula, or of a condition, to terms. Nothing here reads a row.

`formula` parses sums and products of terms, with `term_calls` and `expansion`. It leaves the
arithmetic within them to `expression`, which has `operators` and `function_calls`. Both take their
text from `tokens`, and their advice from `hints`.
"""
