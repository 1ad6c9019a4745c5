# Needs the KubeRay operator, the image pushed to your registry, and a secret `imglean`.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: imglean
spec:
  enableInTreeAutoscaling: true
  autoscalerOptions:
    idleTimeoutSeconds: 120
    # KubeRay copies `env`, and not `envFrom`, to the containers that it adds. So the token is here.
    env: &authentication
      - { name: RAY_AUTH_MODE, value: token }
      - name: RAY_AUTH_TOKEN
        valueFrom: { secretKeyRef: { name: imglean, key: RAY_AUTH_TOKEN } }
  headGroupSpec:
    serviceType: ClusterIP
    rayStartParams:
      num-cpus: "0"
    template:
      spec:
        securityContext: { runAsNonRoot: true, fsGroup: 1000 }
        volumes: [{ name: models }]  # An emptyDir, unless the component shared-models fills it in.
        containers:
          - name: head
            image: imglean
            envFrom: [{ secretRef: { name: imglean } }]
            env: *authentication
            volumeMounts: [{ name: models, mountPath: /home/imglean/.cache }]
            resources:
              requests: { cpu: "1", memory: 4Gi }
              limits: { cpu: "2", memory: 4Gi }
  workerGroupSpecs:
    - groupName: workers
      replicas: 2
      minReplicas: 1
      maxReplicas: 50
      rayStartParams: {}
      template:
        spec:
          securityContext: { runAsNonRoot: true, fsGroup: 1000 }
          volumes: [{ name: models }]
          containers:
            - name: worker
              image: imglean
              envFrom: [{ secretRef: { name: imglean } }]
              env: *authentication
              volumeMounts: [{ name: models, mountPath: /home/imglean/.cache }]
              resources:
                requests: { cpu: "4", memory: 6Gi }
                limits: { cpu: "4", memory: 6Gi }
