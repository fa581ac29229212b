FROM python:3.11-slim
COPY . /source
RUN pip install --no-cache-dir --constraint /source/constraints.txt '/source[onnx,protoc]' \
    && rm -r /source
USER 65534
EXPOSE 8000
# The port is a flag because Kubernetes sets GRAPHDEF_IR_PORT to a URL for a Service "graphdef-ir".
ENTRYPOINT ["graphdef-ir", "serve", "--host", "0.0.0.0", "--port", "8000"]
