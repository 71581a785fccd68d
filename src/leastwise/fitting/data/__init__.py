"""What a model is fitted on: a table, or moments that were saved from one."""
