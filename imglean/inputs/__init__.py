"""The files and folders that users hand in."""
