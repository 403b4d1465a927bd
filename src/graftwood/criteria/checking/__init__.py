"""Test a criterion against brute force."""
