#!/bin/sh
# Run the given MinIO program on localhost, with a bucket `runs` and keys made on first use.
set -eu
state=.tools/minio-data
keys=.tools/minio.env
mkdir -p "$state/runs"
if [ ! -f "$keys" ]; then
  random() { od -An -N16 -tx1 /dev/urandom | tr -d ' \n'; }
  (umask 077 && cat >"$keys") <<END
export AWS_ENDPOINT_URL=http://127.0.0.1:9000
export AWS_ACCESS_KEY_ID=$(random)
export AWS_SECRET_ACCESS_KEY=$(random)
END
fi
. "./$keys"
echo "In another shell, run \`. $keys\` and use s3://runs/NAME as a run."
MINIO_ROOT_USER=$AWS_ACCESS_KEY_ID MINIO_ROOT_PASSWORD=$AWS_SECRET_ACCESS_KEY \
  MINIO_UPDATE=off MINIO_BROWSER=off exec "$1" server --quiet --address 127.0.0.1:9000 "$state"
