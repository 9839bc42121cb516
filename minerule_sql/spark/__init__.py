"""Mines a Spark DataFrame where it lives, by count distribution over shards of whole groups."""
