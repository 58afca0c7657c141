FROM golang:1.26-trixie AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=
RUN CGO_ENABLED=1 go build -trimpath -ldflags "-s -w -X main.version=${VERSION}" -o /cmsgate ./cmd/cmsgate

FROM debian:trixie-slim
# A new volume takes its owner from this folder.
RUN useradd --uid 10001 --user-group --no-create-home cmsgate \
    && install -d -o cmsgate -g cmsgate -m 0700 /var/lib/cmsgate
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /cmsgate /usr/local/bin/cmsgate
USER 10001:10001
WORKDIR /var/lib/cmsgate
ENV CMSGATE_CONFIG=/etc/cmsgate/cmsgate.yaml \
    CMSGATE_DATA_DIR=/var/lib/cmsgate
EXPOSE 8080 8081
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["cmsgate", "health"]
ENTRYPOINT ["cmsgate"]
CMD ["serve"]
