"""The ways to find a node's candidate splits. `strategy` chooses among them."""
