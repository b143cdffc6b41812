"""`Relabeler` on labels from crowds, rules and language models."""
