"""Statistics over runs, tables and the comparison page."""
