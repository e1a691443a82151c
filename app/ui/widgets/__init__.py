"""Controls and helpers that know nothing of benches or results."""
