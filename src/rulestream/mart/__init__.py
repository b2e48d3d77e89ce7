"""The quality mart: the database that holds results, findings and every definition that made them."""
