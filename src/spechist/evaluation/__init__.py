"""Accuracy on images held out from training, measured so that it does not flatter."""
