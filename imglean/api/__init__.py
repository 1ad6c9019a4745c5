"""The methods of `Run`, by topic. Each imports what it needs, so a command loads no more."""
