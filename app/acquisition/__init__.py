"""The engine that runs a plan on a bench."""
