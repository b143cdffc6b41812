"""Files and frames as tables of cells."""
