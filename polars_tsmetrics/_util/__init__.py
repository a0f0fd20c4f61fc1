"""Plumbing that all three wings share."""
