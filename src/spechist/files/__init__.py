"""Everything that touches the disk: images, data sets and model files."""
