"""The loops of TOTAL, COMPARE and COVERING, which work on patterns that are already found."""
