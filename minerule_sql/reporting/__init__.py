"""The offline HTML report of a rules table."""
