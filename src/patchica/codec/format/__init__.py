"""All that a decoder runs, and nothing else. What it computes is permanent: see docs/pica.md.

The compiled loops check no bounds, so all that they index by is validated first.
"""
