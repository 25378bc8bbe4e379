FROM python:3.15-slim AS build
COPY . /source
RUN python -m venv /opt/banzuke \
    && /opt/banzuke/bin/pip install --no-cache-dir --constraint /source/requirements-dev.txt /source

FROM python:3.15-slim
# Redis is for a container that runs alone, with no REDIS_URL.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends redis-server \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 banzuke \
    && install --directory --owner banzuke --mode 700 /data
COPY --from=build /opt/banzuke /opt/banzuke
ENV PATH=/opt/banzuke/bin:$PATH BANZUKE_HOME=/data
USER banzuke
WORKDIR /data
VOLUME /data
EXPOSE 8000
CMD ["banzuke", "serve", "--host", "0.0.0.0"]
