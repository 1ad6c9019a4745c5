"""Index a run, and name what a photo shows."""
