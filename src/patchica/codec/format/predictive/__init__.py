"""Exact and bounded-error samples, each coded under a distribution that its neighbours predict."""
