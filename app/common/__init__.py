"""What every room uses: errors, quantities, settings as users type them, and results."""
