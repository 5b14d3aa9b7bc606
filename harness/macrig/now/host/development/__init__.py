"""Importing, staging, building, testing and promoting on the guest."""
