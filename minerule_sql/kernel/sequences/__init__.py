"""Turns rows into events in order of time, and searches them for sequences."""
