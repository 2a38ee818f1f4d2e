"""The tables. `kinds` lists and writes them."""
