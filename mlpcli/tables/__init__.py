"""Tables in and out: readers, cell parsing, type inference and writers."""
