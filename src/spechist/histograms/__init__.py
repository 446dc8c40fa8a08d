"""The published representation: the histograms of filter responses, side by side."""
