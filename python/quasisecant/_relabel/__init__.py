"""Estimating each row's true class from its labels, its features and the verified rows."""
