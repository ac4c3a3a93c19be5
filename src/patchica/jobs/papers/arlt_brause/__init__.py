"""The experiments and claims of Arlt and Brause (1998)."""
