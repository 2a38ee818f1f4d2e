"""The one path from predictions to scores, for studies, `macso score` and `macso compare`."""
