"""One `Table` class for each kind of source. `sources.open_table` chooses among them."""
