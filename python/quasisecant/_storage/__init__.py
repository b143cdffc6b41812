"""Model files, and the pickles of earlier releases."""
