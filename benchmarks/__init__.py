"""Time graftwood against its peers: `python -m benchmarks --help`."""
