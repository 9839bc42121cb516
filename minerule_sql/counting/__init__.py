"""Support counting, the exchangeable part of the search."""
