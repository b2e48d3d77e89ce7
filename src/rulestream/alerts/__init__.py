"""The alerting sidecar: routes choose among results and findings, pace them, and hand them to channels."""
