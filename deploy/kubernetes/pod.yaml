# What every service's pod has.
apiVersion: apps/v1
kind: Deployment
metadata: {name: every-service}
spec:
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: rulestream
          image: rulestream
          workingDir: /etc/rulestream/settings
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          # No subPath: such a mount never changes.
          volumeMounts:
            - {name: settings, mountPath: /etc/rulestream/settings}
            - {name: rules, mountPath: /etc/rulestream/rules}
            - {name: checks, mountPath: /etc/rulestream/checks}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: settings, configMap: {name: rulestream-settings}}
        - {name: rules, configMap: {name: rulestream-rules}}
        - {name: checks, configMap: {name: rulestream-checks}}
        - {name: scratch, emptyDir: {}}
