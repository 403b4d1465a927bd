"""Model files, and export to other formats."""
