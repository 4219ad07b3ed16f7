"""A map as tables, exports and a report."""
