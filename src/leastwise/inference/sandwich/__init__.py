"""Standard errors that do not assume independent noise of one variance: a file for each kind."""
