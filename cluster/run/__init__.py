"""The parts of a run that every writer shares: manifest, lease, shards and rows."""
