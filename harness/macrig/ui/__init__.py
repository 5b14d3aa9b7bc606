"""What a test sees of a running program, and how it drives one. It imports no back end."""
