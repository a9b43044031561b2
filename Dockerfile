# The default target is restow itself. `--target plugin` is an image for `velero plugin add`.

# These two must have the same Python in the same place. The first also has a C compiler.
ARG BUILD_BASE=python:3.11-bookworm
ARG RUN_BASE=python:3.11-slim-bookworm
# Anything that has cp.
ARG PLUGIN_BASE=busybox:stable

FROM ${BUILD_BASE} AS source
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source
COPY . .

FROM source AS build-plugin
RUN python scripts/plugin.py /velero-plugin-restow

FROM ${PLUGIN_BASE} AS plugin
COPY --from=build-plugin /velero-plugin-restow /plugins/
USER 65532:65532
# It runs as an init container of Velero's pod, which has the server's plugin folder at /target.
ENTRYPOINT ["cp", "/plugins/velero-plugin-restow", "/target/"]

FROM source AS build
ARG EXTRAS=buckets
RUN python -m venv --without-pip /opt/restow \
 && python -m pip --python /opt/restow/bin/python install -c requirements.txt ".${EXTRAS:+[$EXTRAS]}"

FROM ${RUN_BASE} AS restow
COPY --from=build /opt/restow /opt/restow
RUN install -d -o 65532 -g 65532 /var/lib/restow
ENV PATH=/opt/restow/bin:$PATH HOME=/var/lib/restow
USER 65532:65532
WORKDIR /var/lib/restow
ENTRYPOINT ["restow"]
CMD ["--help"]
