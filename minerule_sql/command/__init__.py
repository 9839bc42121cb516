"""The `minerule` command and its shell."""
