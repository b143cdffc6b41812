"""What a person sees: progress, reports and small tables."""
