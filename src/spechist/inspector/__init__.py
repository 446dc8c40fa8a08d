"""Inspection: a model of good parts, and how far and where a new part departs from it."""
