"""What workers share: the engine, the store and the layout of a run."""
