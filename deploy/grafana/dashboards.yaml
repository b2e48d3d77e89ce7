apiVersion: 1
providers:
  - {name: rulestream, type: file, options: {path: /etc/dashboards}}
