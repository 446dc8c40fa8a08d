"""What a classifier knows of small neighbourhoods, for maps of classes and anomalies."""
