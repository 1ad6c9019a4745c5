"""Requests on the wire, and image bodies into shards."""
