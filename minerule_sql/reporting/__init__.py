"""The offline HTML report of a table of rules, itemsets or sequences."""
