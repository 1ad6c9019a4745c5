# MinIO from conda-forge: the same build that the tests run.
FROM mambaorg/micromamba:2.0.5
RUN micromamba install --yes --name base --channel conda-forge minio-server \
    && micromamba clean --all --yes \
    && mkdir -p /home/mambauser/data/runs
ENV MINIO_UPDATE=off MINIO_BROWSER=off
CMD ["minio", "server", "--address", ":9000", "/home/mambauser/data"]
