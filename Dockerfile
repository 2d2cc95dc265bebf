# The image of every pipeline step. BASE is a Debian or Ubuntu image with python3 and its headers.
#
#   For kfp-v1 and vertex:  docker build -t ranker:1 .
#   For kfp:                docker build -t ranker:1 --build-arg BASE=python:3.13-slim \
#                             --build-arg STACK=current .
#
# The target `scoring` is a smaller image, which only serves a model:
#
#   docker build -t ranker-service:1 --target scoring .
#
# The target `beam-worker` is for the remote workers of Dataflow, Flink or Spark. BEAM is Beam's own
# image, for the Python of BASE and the version of Beam in the stack:
#
#   docker build -t ranker-beam:1 --target beam-worker .
ARG BASE=python:3.10-slim-bookworm
ARG BEAM=apache/beam_python3.10_sdk:2.56.0

FROM ${BASE} AS build-scoring
RUN apt-get update && apt-get install --yes --no-install-recommends g++
RUN python3 -m venv /opt/rankview
COPY constraints/scoring.txt /tmp/
RUN /opt/rankview/bin/pip install --no-cache-dir --no-deps -r /tmp/scoring.txt
COPY . /src
RUN RANKVIEW_SCORING_ONLY=1 /opt/rankview/bin/pip install --no-cache-dir --no-deps /src

FROM ${BASE} AS scoring
COPY --from=build-scoring /opt/rankview /opt/rankview
ENV PATH=/opt/rankview/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
RUN useradd --create-home --uid 1000 rankview
USER 1000
WORKDIR /home/rankview
EXPOSE 8080
ENTRYPOINT ["rankview", "serve", "--host", "0.0.0.0"]
CMD ["/model"]

FROM ${BASE} AS build
ARG STACK=full
RUN apt-get update && apt-get install --yes --no-install-recommends g++
RUN python3 -m venv /opt/rankview
COPY constraints/ /tmp/constraints/
RUN /opt/rankview/bin/pip install --no-cache-dir --no-deps -r /tmp/constraints/${STACK}-stack.txt
COPY . /src
RUN /opt/rankview/bin/pip install --no-cache-dir --no-deps /src

FROM ${BASE} AS pipeline
RUN apt-get update && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -r /var/lib/apt/lists/*
COPY --from=build /opt/rankview /opt/rankview
ENV PATH=/opt/rankview/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
# Kubeflow has each step write to these.
RUN useradd --create-home --uid 1000 rankview \
    && install --owner rankview /dev/null /mlpipeline-ui-metadata.json \
    && install --owner rankview --directory /gcs /s3 /minio
USER 1000
WORKDIR /home/rankview

FROM ${BEAM} AS beam

FROM pipeline AS beam-worker
COPY --from=beam /opt/apache/beam /opt/apache/beam
# Or the boot program would make an environment of its own, which lacks our packages.
ENV RUN_PYTHON_SDK_IN_DEFAULT_ENVIRONMENT=1
# As in Beam's own image. The boot program installs a job's packages, and Dataflow's folders are root's.
USER 0
ENTRYPOINT ["/opt/apache/beam/boot"]

# The last stage is the default.
FROM pipeline
