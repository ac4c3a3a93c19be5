"""Where the rows of a data set are stored, and how a function is run over blocks of them."""
