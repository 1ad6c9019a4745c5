"""Check a run's stored data, and repair it."""
