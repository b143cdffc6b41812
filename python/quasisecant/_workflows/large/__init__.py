"""`train` on more rows than memory holds.

`batches` puts the rows where tasks can read them again. `survey` learns the encoding from a sample
and a `census` of all rows. `encoded` stores their features, and `tuning` fits to those.
"""
