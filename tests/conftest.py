"""Property tests draw the same examples on every run, and a first compilation is no timeout."""

from hypothesis import settings

from spechist.files import pictures

settings.register_profile("spechist", derandomize=True, deadline=None, database=None)
settings.load_profile("spechist")


def pytest_unconfigure():
    """Doctests keep the reader's globals past the end, and OpenImageIO would call that a leak."""
    pictures.openimageio.cache_clear()
    pictures._straight_alpha.cache_clear()
