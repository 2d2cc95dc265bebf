"""Tables of queries, documents and judgments, joined to the main table by id."""
