"""The text of each SQL step. Nothing here runs any of it."""
