#!/usr/bin/env bash
# installed.sh ENVIRONMENT: run the main job from an installed imglean, outside the checkout.
set -euo pipefail
PATH="$(cd "$1" && pwd)/bin:$PATH"
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
cd "$folder"

imglean demo -o run --limit 24
imglean export run set --format coco
imglean index run
picture=$(find set -name '*.jpg' | head -1)
imglean identify run "$picture" | grep confidence
imglean shapes find run "$picture"
python -c '
import imglean, urllib.request
with imglean.Run("run").serve() as server:
    urllib.request.urlopen(server.url + "review.js")
'
