"""Findings of one study, tested in another."""
