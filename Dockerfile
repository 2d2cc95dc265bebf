# The image of every pipeline step. The first stage has the compiler; the second does not.
FROM python:3.10-bookworm AS build
RUN python -m venv /opt/rankview
ENV PATH=/opt/rankview/bin:$PATH
COPY constraints/full-stack.txt /tmp/
RUN pip install --no-cache-dir --no-deps -r /tmp/full-stack.txt
COPY . /src
RUN pip install --no-cache-dir --no-deps /src

FROM python:3.10-slim-bookworm
COPY --from=build /opt/rankview /opt/rankview
ENV PATH=/opt/rankview/bin:$PATH
# Kubeflow Pipelines v1 has each step write this file.
RUN useradd --create-home --uid 1000 rankview \
    && install --owner rankview /dev/null /mlpipeline-ui-metadata.json
USER 1000
WORKDIR /home/rankview
