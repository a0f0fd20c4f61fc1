"""The report: its sections, and the page that shows them."""
