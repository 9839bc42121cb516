"""Files and data frames as people hold them, read so that no row and no spelling is lost."""
