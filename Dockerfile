# docker build --tag REGISTRY/scalebridge:0.2.0 .
FROM python:3.14-slim

# KubeRay's health probes call wget.
# hadolint ignore=DL3008
RUN apt-get update && apt-get install --yes --no-install-recommends wget && rm -rf /var/lib/apt/lists/*

ARG EXTRAS=cluster,cloud,torch
COPY . /source
# The image has no compiler, so building/ fetches one for the two dependencies that need it.
RUN pip install --no-cache-dir --constraint /source/constraints.txt "/source[${EXTRAS}]" && rm -rf /root/.cache

RUN useradd --create-home --uid 1000 scalebridge
USER 1000
WORKDIR /home/scalebridge
# Pods on another kind of processor compile their own.
RUN scalebridge precompile
ENV RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0
CMD ["scalebridge", "--help"]
