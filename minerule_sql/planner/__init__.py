"""Bound query to plan: the choices, and the reasons for them."""
