"""The figures. `kinds` lists and writes them."""
