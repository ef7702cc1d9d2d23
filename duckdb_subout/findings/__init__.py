"""The few things that are going on in a table: groups of rows, each with one cause."""
