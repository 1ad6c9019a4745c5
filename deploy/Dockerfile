# Build from the repository root: docker build -f deploy/Dockerfile -t imglean .
FROM python:3.11-slim-bookworm

# KubeRay's health probes call wget.
RUN apt-get update \
    && apt-get install -y --no-install-recommends wget wordnet-base \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /opt/imglean
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY imglean imglean
COPY crawler crawler
COPY processing processing
COPY cluster cluster
ARG EXTRAS=""
RUN pip install --no-cache-dir --constraint constraints.txt ".$EXTRAS" 'ray[default]' \
    && useradd --create-home --uid 1000 imglean

USER 1000
WORKDIR /home/imglean
# A Ray head asks cloud metadata addresses who hosts it, unless this file exists.
RUN echo '{}' > ray_bootstrap_config.yaml
ENV RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled:
CMD ["imglean", "--help"]
