"""Tell junk and drawings from photos."""
