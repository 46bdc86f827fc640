"""What is done with a matrix or a finished run. Builds on `io` and `engine`."""
