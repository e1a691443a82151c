"""All that differs between kinds of imaging, each in a folder of its own."""
