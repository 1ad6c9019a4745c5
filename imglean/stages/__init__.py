"""The keyed stages that turn a run's shards and rows into results."""
