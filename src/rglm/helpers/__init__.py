"""R's everyday functions, for the lines around a model."""
