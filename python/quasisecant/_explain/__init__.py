"""`explain`, and the parts of a model that it and the plots show."""
