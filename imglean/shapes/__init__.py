"""Outlines, classes and sightings of shapes, in pictures that are not part of a run."""
