"""A class for each pixel, learnt from strokes."""
