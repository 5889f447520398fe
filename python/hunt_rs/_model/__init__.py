"""A fitted tree as data: node arrays, the schema, and the condition of each branch."""
