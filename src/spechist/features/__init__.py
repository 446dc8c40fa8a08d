"""Images to numbers: spectral histograms, whole-image cues, dense cells and altered views."""
