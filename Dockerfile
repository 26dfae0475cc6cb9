FROM python:3.12.13-slim-bookworm AS build
RUN python -m venv /opt/rebooking
COPY requirements.txt /source/
RUN /opt/rebooking/bin/pip install --no-cache-dir --requirement /source/requirements.txt
COPY . /source/
RUN /opt/rebooking/bin/pip install --no-cache-dir --no-deps /source

FROM python:3.12.13-slim-bookworm
RUN useradd --uid 10001 --no-create-home rebooking && install -d -o rebooking /data
COPY --from=build /opt/rebooking /opt/rebooking
ENV PATH=/opt/rebooking/bin:$PATH DATA_DIR=/data PYTHONUNBUFFERED=1
USER 10001
WORKDIR /data
EXPOSE 8000
ENTRYPOINT ["rebooking"]
CMD ["serve", "--host", "0.0.0.0"]
