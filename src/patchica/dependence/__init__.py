"""How one active component changes the statistics of the others (Inki 2004)."""
