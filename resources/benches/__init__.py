"""Built-in bench profiles."""
