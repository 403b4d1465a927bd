"""Compile users' Cython files, with their criteria inlined in the loop that scores splits."""
