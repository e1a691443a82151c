"""The dialogs that the tool bar opens."""
