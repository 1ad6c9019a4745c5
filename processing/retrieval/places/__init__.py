"""Photos grouped by position, and the views of each place."""
