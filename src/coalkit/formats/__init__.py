"""One module per file format. Names and text stop here."""
