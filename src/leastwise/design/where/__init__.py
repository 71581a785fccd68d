"""--where: `chosen_rows` opens a table with only the rows that meet a `condition`."""
