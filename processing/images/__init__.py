"""From bytes to upright sRGB pixels, and back."""
