"""The search, which is the exchangeable part. Each engine gives the table of itemsets."""
