"""A brute-force miner written from the definitions, and random statements to try it on."""
