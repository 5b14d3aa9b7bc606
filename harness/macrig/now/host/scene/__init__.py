"""Reading the guest's screen as structure, and acting on it."""
