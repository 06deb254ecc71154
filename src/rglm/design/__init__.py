"""From an R formula and a data frame to a `Design` and its blocks."""
