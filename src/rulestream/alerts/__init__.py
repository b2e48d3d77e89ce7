"""The alerting service. `service.py` shows how a record becomes an alert."""
