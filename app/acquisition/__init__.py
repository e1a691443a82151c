"""Plans, and the engine that runs them on a bench."""
