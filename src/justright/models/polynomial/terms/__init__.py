"""The terms of a polynomial, and the loop that computes them a block of rows at a time."""
