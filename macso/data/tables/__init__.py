"""Files of rows and columns, as spreadsheets and scripts save them."""
