"""The solvers' compiled loops. They allocate nothing: their callers pass in all the memory."""
