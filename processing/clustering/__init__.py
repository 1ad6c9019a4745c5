"""k-means over partitions."""
