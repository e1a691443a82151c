"""Every feature through Python, the command line and the window, beside a peer or a baseline."""
