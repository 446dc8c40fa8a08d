"""Property tests draw the same examples on every run, and a first compilation is no timeout."""

from hypothesis import settings

settings.register_profile("spechist", derandomize=True, deadline=None, database=None)
settings.load_profile("spechist")
