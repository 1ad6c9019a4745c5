"""From matching pictures and their text to a name and a title."""
