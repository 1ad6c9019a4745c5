"""Outlines, their descriptors, and the prototypes among them."""
