"""`read_baskets`: files that hold one basket on each line."""

from minerule_sql.readers.baskets.query import baskets_query

__all__ = ["baskets_query"]
