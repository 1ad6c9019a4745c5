"""Find copies: rescaled, recompressed, turned, mirrored, cropped, framed, watermarked or grey."""
