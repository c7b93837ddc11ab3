"""Arrays and frames as blocks of columns."""
