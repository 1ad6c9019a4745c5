"""A run's data: its schema, results, labels, verdicts, tables and status."""
