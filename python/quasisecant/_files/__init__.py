"""Files and frames as tables of cells, and tables as files."""
