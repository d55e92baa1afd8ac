"""Making a model from labelled photos."""
