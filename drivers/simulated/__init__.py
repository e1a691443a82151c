"""A bench whose camera sees the sample at the stage's true height."""
