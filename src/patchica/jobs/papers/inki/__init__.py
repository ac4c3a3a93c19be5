"""The experiments and claims of Inki (2004)."""
