"""The bag of contour fragments of Wang, Feng, Bai, Liu and Latecki, and its classifier."""
