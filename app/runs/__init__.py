"""Plans, their shots, and runs on disk."""
