"""From the cells of a table to features. Each kind of column has its own module."""
