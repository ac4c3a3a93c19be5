"""Who holds the rows of a data set, and runs a function over blocks of them."""
