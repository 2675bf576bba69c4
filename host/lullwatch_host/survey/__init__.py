"""What `survey` measures: cells in, findings out, in memory that does not grow with time."""
