"""Finding the build or the commit that broke a test."""
