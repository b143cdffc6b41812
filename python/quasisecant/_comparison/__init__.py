"""The parts of `compare`: who takes part, and the clean test set."""
