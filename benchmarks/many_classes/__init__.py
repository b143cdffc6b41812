"""The speed of fits with many classes."""
