"""Holds the encoded groups, and counts items, pairs and Apriori's candidates in them."""
