"""The reconstruction process and its shared memory."""
