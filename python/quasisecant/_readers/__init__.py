"""From data files to matrices and labels."""
