# A worker group that only embeds. Its image is built with --build-arg EXTRAS='[torch]'.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: { kind: RayCluster }
    patch: |
      - op: add
        path: /spec/workerGroupSpecs/-
        value:
          groupName: gpus
          replicas: 1
          minReplicas: 1
          maxReplicas: 1
          rayStartParams: { num-cpus: "0" }
          template:
            spec:
              securityContext: { runAsNonRoot: true, fsGroup: 1000 }
              tolerations: [{ key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }]
              volumes: [{ name: models }]
              containers:
                - name: worker
                  image: imglean-torch
                  envFrom: [{ secretRef: { name: imglean } }]
                  env:
                    - { name: RAY_AUTH_MODE, value: token }
                    - name: RAY_AUTH_TOKEN
                      valueFrom: { secretKeyRef: { name: imglean, key: RAY_AUTH_TOKEN } }
                  volumeMounts: [{ name: models, mountPath: /home/imglean/.cache }]
                  resources:
                    requests: { cpu: "2", memory: 8Gi }
                    limits: { cpu: "2", memory: 8Gi, nvidia.com/gpu: 1 }
