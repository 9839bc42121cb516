"""The depth-first searches for itemsets, and the tables of what they find."""
