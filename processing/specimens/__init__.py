"""Specimens as biologists photograph them: finding them on a backdrop, and measuring them."""
