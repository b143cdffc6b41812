"""How large a cluster of wrong rows a fit withstands."""
