"""The runner: it orders the stages, keys their results and shuffles data between them."""
