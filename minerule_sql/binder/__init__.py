"""Syntax tree to bound query: names resolved, types known, mistakes refused."""
