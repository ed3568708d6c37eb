"""Our own model: the regions that one, two, three and all of four experts would mark."""
