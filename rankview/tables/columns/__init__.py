"""What a table's columns mean: their roles, their types, and whether each cell is valid."""
