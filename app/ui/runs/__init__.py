"""Finding, opening and replaying runs and files."""
