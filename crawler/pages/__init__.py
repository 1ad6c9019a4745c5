"""The pictures on a web page, and the words around them."""
