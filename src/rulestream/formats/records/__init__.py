"""Files of records: JSON Lines, JSON, CSV and Avro in; JSON Lines and CSV out."""
