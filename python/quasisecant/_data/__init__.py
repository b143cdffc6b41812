"""X, labels and weights as the solver reads them, and what is measured on them."""
