"""A class, or a degree of anomaly, for each pixel, from local spectral histograms."""

from .learning import extend_local, learn_local
from .local_model import LocalModel, anomaly_map, label_pixels
from .seeded import segment

__all__ = ["LocalModel", "anomaly_map", "extend_local", "label_pixels", "learn_local", "segment"]
