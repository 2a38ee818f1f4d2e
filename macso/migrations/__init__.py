"""Everything that exists only to open the runs, scores, reports and models of earlier releases."""
