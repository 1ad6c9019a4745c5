#!/usr/bin/env bash
# Show that nothing leans on a shared disk: each worker node gets a network namespace and an empty
# /tmp of its own. Fetches and processes DATA/pools on Ray and MinIO, and compares with a local run.
# Run as root, inside a network namespace that has only loopback:
#   benchmarks/isolated_nodes.sh DATA
set -euo pipefail
[[ $(ip -o link show up | wc -l) == 1 ]] || { echo "Run this in a namespace with only loopback." >&2; exit 2; }
images=$(realpath "$1/pools/images")
export PATH=$PWD/.venv/bin:$PWD/.tools/minio/bin:$PATH
work=$(mktemp -d /tmp/nodes.XXXX)
started=()
trap 'kill "${started[@]}"; wait; rm -rf "$work"' EXIT
cd "$work"

random() { od -An -N16 -tx1 /dev/urandom | tr -d ' \n'; }
AWS_ACCESS_KEY_ID=$(random) AWS_SECRET_ACCESS_KEY=$(random) RAY_AUTH_TOKEN=$(random)
export AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY RAY_AUTH_TOKEN RAY_AUTH_MODE=token HOME=$work
export AWS_ENDPOINT_URL=http://10.77.0.1:9000 AWS_EC2_METADATA_DISABLED=true
export RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=1 RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled:
echo '{}' >ray_bootstrap_config.yaml
ip link add nodes type bridge
ip address add 10.77.0.1/24 dev nodes
ip link set nodes up

mkdir -p minio/runs
MINIO_ROOT_USER=$AWS_ACCESS_KEY_ID MINIO_ROOT_PASSWORD=$AWS_SECRET_ACCESS_KEY MINIO_UPDATE=off \
  MINIO_BROWSER=off minio server --quiet --address 10.77.0.1:9000 minio >minio.log 2>&1 &
started+=($!)
python -m http.server --bind 10.77.0.1 --protocol HTTP/1.1 --directory "$images" 8000 >web.log 2>&1 &
started+=($!)
ray start --head --block --num-cpus=0 --port=6379 --dashboard-host=0.0.0.0 --node-ip-address=10.77.0.1 >head.log 2>&1 &
started+=($!)
for n in 2 3; do
  unshare --net --mount bash -c "
    mount -t tmpfs tmpfs /tmp && mount -t tmpfs tmpfs '$images' && mkdir /tmp/node$n && cd /tmp/node$n
    until ip link show inner$n; do sleep 0.1; done
    ip link set lo up && ip address add 10.77.0.$n/24 dev inner$n && ip link set inner$n up
    HOME=\$PWD exec ray start --block --address=10.77.0.1:6379 --num-cpus=1 --node-ip-address=10.77.0.$n
  " >node$n.log 2>&1 &
  started+=($!)
  sleep 0.5
  ip link add outer$n type veth peer inner$n netns $!
  ip link set outer$n master nodes up
done
for _ in {1..30}; do ray status --address 10.77.0.1:6379 2>/dev/null | grep -q '/2.0 CPU' && break; sleep 1; done

(echo name,url && cd "$images" && for file in */*.jpg; do echo "${file%/*},http://10.77.0.1:8000/$file"; done) >urls.csv
cluster=(--cluster 10.77.0.1:6379)
echo "A folder of the driver's is refused:"
if imglean fetch urls.csv -o unseen "${cluster[@]}"; then exit 1; fi
imglean fetch urls.csv -o s3://runs/pools --allow-network 10.77.0.1 "${cluster[@]}" >/dev/null
imglean process s3://runs/pools "${cluster[@]}"
echo "Requests came from: $(grep -o '^10[0-9.]*' web.log | sort -u | xargs)"
imglean fetch urls.csv -o local --allow-network 10.77.0.1 >/dev/null
imglean process local >/dev/null
for table in images prototypes; do
  cmp <(imglean table local $table) <(imglean table s3://runs/pools $table)
  echo "The table of $table is the same."
done
