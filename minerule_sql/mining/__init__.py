"""The generators that yield a statement's steps, and choose each from the last one's result."""
