"""From a recording and what the user says of it, to frames at a known distance."""
