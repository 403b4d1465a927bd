"""The training table as rank codes, and ways to read and sort them."""
