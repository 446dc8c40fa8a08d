"""Learning and deciding on arrays alone. Nothing here knows of images or files."""
