"""Every kind of model by name: to train one, and to load one of any format version."""
