"""What each value should have been: rules learnt from a table, and the cells that break them."""
