"""What the steps of one statement share: its state and its limits."""
