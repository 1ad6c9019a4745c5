"""Find the pictures that show the same thing as a query."""
