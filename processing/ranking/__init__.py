"""How well each image shows the name that it was found for."""
