"""The steps of each kind of statement, from its source to its result."""
