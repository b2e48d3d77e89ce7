"""Reading results back: the typed result, published rule-set definitions, redaction and the record view."""
