"""Profiles, their settings, and the options of a run."""
