"""An evaluation as one self-contained HTML page. It asks a model only what `Model` offers."""

from .page import write_report

__all__ = ["write_report"]
