# From the project's root: docker build -f docker/Dockerfile -t retina-lightning .
# The default torch wheels bring CUDA with them, and run on a CPU too. For a smaller image
# without it, add: --build-arg TORCH_INDEX=https://download.pytorch.org/whl/cpu
FROM python:3.11-slim-bookworm

ARG TORCH_INDEX=""
ENV PYTHONUNBUFFERED=1 RETINA_DATA=/data RETINA_CACHE=/home/retina/cache \
    MLFLOW_DISABLE_TELEMETRY=true NVIDIA_DRIVER_CAPABILITIES=compute,utility

RUN pip install --no-cache-dir ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} torch==2.14.1 torchvision==0.29.1
COPY . /source
RUN pip install --no-cache-dir "/source[postgres]" \
    && useradd --create-home --uid 1000 retina \
    && install -d -o retina /home/retina/cache /home/retina/artifacts /home/retina/mlruns

USER 1000
WORKDIR /home/retina
ENTRYPOINT ["retina-lightning"]
CMD ["--help"]
