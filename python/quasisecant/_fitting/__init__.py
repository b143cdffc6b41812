"""One fit: `fit.fit(data, settings, start)` gives a linear model and its diagnostics."""
