"""What cells mean: numbers, dates and levels as people write them."""
