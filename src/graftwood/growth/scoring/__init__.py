"""A node's statistics, the scores of its candidate splits, and the best of them."""
