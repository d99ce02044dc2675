# Any image with a shell and Python 3.11 or later, its venv module included.
ARG BASE_IMAGE=python:3.13-slim

FROM ${BASE_IMAGE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src
# The dependencies come first, so that a change to the source leaves their layer cached.
COPY requirements/runtime.txt ./
RUN python3 -m venv /opt/a2a-bridge \
    && /opt/a2a-bridge/bin/pip install --only-binary :all: -r runtime.txt
COPY pyproject.toml README.md ./
COPY mappings mappings
COPY a2a_bridge a2a_bridge
RUN /opt/a2a-bridge/bin/pip install --no-deps . \
    && /opt/a2a-bridge/bin/pip check \
    && /opt/a2a-bridge/bin/pip uninstall --yes pip setuptools

FROM ${BASE_IMAGE}
COPY --from=build /opt/a2a-bridge /opt/a2a-bridge
RUN mkdir -p /etc/a2a-bridge /var/lib/a2a-bridge && chown 10001:10001 /var/lib/a2a-bridge
ENV PATH=/opt/a2a-bridge/bin:$PATH \
    A2A_BRIDGE_CONFIG=/etc/a2a-bridge/config.yaml \
    A2A_BRIDGE_LISTEN=0.0.0.0:8080 \
    A2A_BRIDGE_STATE_DIR=/var/lib/a2a-bridge
# A number, because Kubernetes cannot check runAsNonRoot against a name.
USER 10001:10001
VOLUME /var/lib/a2a-bridge
EXPOSE 8080
HEALTHCHECK --interval=30s --timeout=10s --start-period=10s CMD ["a2a-bridge", "healthcheck"]
ENTRYPOINT ["a2a-bridge"]
CMD ["serve"]
