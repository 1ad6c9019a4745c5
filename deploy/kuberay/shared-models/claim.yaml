apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: imglean-models
spec:
  accessModes: [ReadWriteMany]  # Add a storageClassName if the default class lacks this.
  resources:
    requests: { storage: 10Gi }
