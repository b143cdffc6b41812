"""From a file or a frame to a model, an audit or predictions: the work of each command."""
