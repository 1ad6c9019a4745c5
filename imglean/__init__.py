"""From object names to ranked, credited web images and prototype shapes."""
