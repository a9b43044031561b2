# The default target is restow itself. `--target plugin` is an image for `velero plugin add`.

# These two must have the same Python in the same place. The first also has a C compiler.
ARG BUILD_BASE=python:3.11-bookworm
ARG RUN_BASE=python:3.11-slim-bookworm
# Anything that has cp.
ARG PLUGIN_BASE=busybox:stable

# The plugin packs the Python that builds it, so this stage runs as the target's platform.
FROM ${BUILD_BASE} AS build-plugin
WORKDIR /source
COPY . .
RUN PIP_NO_CACHE_DIR=1 python scripts/plugin.py /velero-plugin-restow

FROM ${PLUGIN_BASE} AS plugin
COPY --from=build-plugin /velero-plugin-restow /plugins/
USER 65532:65532
# It runs as an init container of Velero's pod, which has the server's plugin folder at /target.
ENTRYPOINT ["cp", "/plugins/velero-plugin-restow", "/target/"]

# This stage runs as the builder's own platform, and installs the wheels of the target's.
FROM --platform=$BUILDPLATFORM ${BUILD_BASE} AS build
ARG TARGETARCH
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source
COPY . .
# pip wants each version of glibc named. 2.36 is that of Debian 12.
# Where restow can run here, a first run leaves a cache that makes later ones start a little sooner.
RUN machine=$(echo "$TARGETARCH" | sed 's/amd64/x86_64/; s/arm64/aarch64/') \
 && python -m pip wheel --no-deps --wheel-dir /wheel . \
 && python -m venv --without-pip /opt/restow \
 && packages=$(echo /opt/restow/lib/python*/site-packages) \
 && python -m pip --python /opt/restow/bin/python install --target "$packages" --only-binary=:all: \
        --platform="manylinux2014_$machine" $(seq -f "--platform=manylinux_2_%g_$machine" 17 36) \
        -c requirements.txt /wheel/*.whl \
 && mv "$packages/bin/restow" /opt/restow/bin/ \
 && mkdir /var/lib/restow \
 && if [ "$machine" = "$(uname -m)" ]; then /opt/restow/bin/python -c "import restow; restow.profiles()"; fi

# No RUN here, or a build for another platform would need an emulator.
# Without --platform, buildah 1.28 would keep that of the stage above.
FROM --platform=$TARGETPLATFORM ${RUN_BASE} AS restow
COPY --from=build /opt/restow /opt/restow
COPY --from=build --chown=65532:65532 /var/lib/restow /var/lib/restow
ENV PATH=/opt/restow/bin:$PATH HOME=/var/lib/restow
USER 65532:65532
WORKDIR /var/lib/restow
ENTRYPOINT ["restow"]
CMD ["--help"]
