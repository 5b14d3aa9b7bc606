"""What a client sends and gets back: arguments, results and their published schemas."""
