# MinIO, a Ray head and Ray workers on one host. See docs/cluster.md.
name: imglean

x-node: &node
  build: { context: .., dockerfile: deploy/Dockerfile }
  init: true
  shm_size: 1gb
  environment:
    AWS_ENDPOINT_URL: http://minio:9000
    AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:?set it to a name of your choice}
    AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?set it to a long random value}
    AWS_EC2_METADATA_DISABLED: "true"
    RAY_AUTH_MODE: token
    RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?set it to a long random value}
    IMGLEAN_CONTACT: ${IMGLEAN_CONTACT:-}

services:
  minio:
    build: { context: ., dockerfile: minio.Dockerfile }
    environment:
      MINIO_ROOT_USER: ${AWS_ACCESS_KEY_ID:?set it to a name of your choice}
      MINIO_ROOT_PASSWORD: ${AWS_SECRET_ACCESS_KEY:?set it to a long random value}
    ports: ["127.0.0.1:9000:9000"]
    volumes: ["data:/home/mambauser/data"]

  head:
    <<: *node
    command: ray start --head --block --num-cpus=0 --port=6379 --dashboard-host=0.0.0.0
    ports: ["127.0.0.1:8265:8265"]
    depends_on: [minio]

  worker:
    <<: *node
    command: ray start --block --address=head:6379 --num-cpus=${WORKER_CORES:-1}
    restart: unless-stopped
    deploy: { replicas: 2 }
    depends_on: [head]

volumes:
  data:
