"""A Django database backend; see `base`."""
