"""From the table of itemsets to the result: rules, measures, filters and order."""
