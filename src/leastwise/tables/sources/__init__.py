"""Where tables come from. Each source yields parts of raw columns."""
