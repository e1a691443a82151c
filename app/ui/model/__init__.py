"""What the window shows, without Qt. The widgets only draw it."""
