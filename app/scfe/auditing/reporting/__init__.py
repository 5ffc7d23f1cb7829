"""An audit in words and tables, for the terminal and for a page."""
