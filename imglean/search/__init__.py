"""Search the pictures of a run."""
