"""Review a run in a browser."""
