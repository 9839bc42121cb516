"""From the source to numbered groups and items, which is all that a search sees."""
