"""The command line. It parses options and prints."""
