"""Optimal Component Analysis and its hierarchical learning: chapter 2 of the thesis."""
