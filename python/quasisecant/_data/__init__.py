"""The matrix X, checked and handed to the Rust passes, and the threads that read it."""
