"""Find known shapes in cluttered pictures."""
