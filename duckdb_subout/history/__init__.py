"""Evidence from the other rows of a row's entity, and from their order in time."""
