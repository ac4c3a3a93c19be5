"""`compare`: the sizes of real files, against those of standard codecs."""
