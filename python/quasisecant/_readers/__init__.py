"""Reading data files, and encoding their columns. Pickled pipelines name these modules."""
