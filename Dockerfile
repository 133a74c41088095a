FROM python:3.11-slim-bookworm

# Spark needs Java, and its launcher needs ps. Maven fetches Spark's connectors for Kafka and S3 on first use.
# LightGBM needs OpenMP.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends default-jre-headless libgomp1 maven procps \
    && rm -rf /var/lib/apt/lists/*

COPY LICENSE README.md pyproject.toml setup.cfg /src/
COPY reelrank /src/reelrank
RUN pip install --no-cache-dir '/src[all]' && rm -rf /src

RUN useradd --create-home --uid 1000 reelrank && install --directory --owner reelrank /data
USER reelrank
WORKDIR /home/reelrank

ENV REELRANK_HOME=/data REELRANK_HOST=0.0.0.0
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=1m \
    CMD ["python", "-c", "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/livez')"]

ENTRYPOINT ["reelrank"]
CMD ["up"]
