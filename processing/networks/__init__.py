"""The `neural` extra: DINOv2 for appearance, and SigLIP for agreement with a name."""
