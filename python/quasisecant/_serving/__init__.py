"""The use of a trained model on files: predict, evaluate, explain and sql."""
