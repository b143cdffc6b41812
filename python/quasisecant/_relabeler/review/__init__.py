"""The rows that a person checks, as a file and as a page."""
