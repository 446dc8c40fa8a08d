"""New images with the spectral histogram of an example (thesis 1.2.2)."""

from .sampling import Synthesis, synthesize

__all__ = ["Synthesis", "synthesize"]
