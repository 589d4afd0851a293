FROM python:3.11-slim-bookworm

# LightGBM needs OpenMP.
RUN apt-get update \
    && apt-get install -y --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --uid 10001 --create-home evenhand \
    && install -d -o evenhand -m 700 /data

COPY . /source
RUN pip install --no-cache-dir -c /source/constraints.txt '/source[sdpa]' && rm -rf /source

USER evenhand
ENV EVENHAND_DATA_DIR=/data
EXPOSE 8000
ENTRYPOINT ["evenhand"]
CMD ["serve", "--host", "0.0.0.0"]
