"""Labels and their weights, and the probabilities that judge them."""
