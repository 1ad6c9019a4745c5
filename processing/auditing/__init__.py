"""Find label errors and outliers, and choose varied subsets, from embeddings."""
