"""Choosing a loss and λ by cross-validation, from many fits."""
