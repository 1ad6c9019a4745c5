"""Search a published list of URLs and captions for all names in one pass."""
