"""Why the default classifier decided as it did, found by running it on altered input."""

from .reasons import Explanation, explain

__all__ = ["Explanation", "explain"]
