"""`reproduce`: the experiments of both papers, and a verdict on each claim."""
