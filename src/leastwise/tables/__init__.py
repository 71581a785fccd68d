"""Reading and writing tables, with no idea of models."""
