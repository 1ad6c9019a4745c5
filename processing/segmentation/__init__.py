"""Tell objects from their background."""
