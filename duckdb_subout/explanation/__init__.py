"""Evidence as reasons, descriptions and predicates, in the names and units of the source."""
