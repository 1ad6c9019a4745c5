"""Words from captions, URLs and pages."""
