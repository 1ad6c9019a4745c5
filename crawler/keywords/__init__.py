"""From a name to the queries that find its pictures."""
