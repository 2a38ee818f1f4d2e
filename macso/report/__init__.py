"""Statistics, tables, figures and the page. All of it is made from result files alone."""
