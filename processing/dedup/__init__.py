"""Find rescaled, recompressed, mirrored, cropped, framed and watermarked copies."""
