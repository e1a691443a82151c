"""From results to tables of objects, summaries and growth curves."""
