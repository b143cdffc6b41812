"""`minimize` on standard nonsmooth problems."""
