"""Finding what pictures give away about a table, and removing it from them."""
