"""Numbers the groups and items of a source, and brings each group's rows together."""
