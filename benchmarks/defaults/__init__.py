"""Every estimator at its defaults."""
