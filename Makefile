# `make help` lists the targets.

TEST_PROGRAMS := redis-server meilisearch docker-compose chromium
# OpenSearch takes most of a minute to start, so it runs in CI or on request.
ifneq ($(filter true,$(CI))$(CMSGATE_TEST_OPENSEARCH),)
TEST_PROGRAMS += opensearch
endif

TESTFLAGS ?=
BENCH ?= .
SEED ?= 1

.PHONY: help build test lint bench chaos dist

help: ## List the targets
	@awk -F':.*## ' '/^[a-z]+:.*## /{printf "%-8s %s\n", $$1, $$2}' Makefile

build: ## Build bin/cmsgate
	go build -o bin/cmsgate ./cmd/cmsgate

test: ## Run every suite; TESTFLAGS=-race adds the race detector
	@scripts/tools.sh $(TEST_PROGRAMS)
	go test -count=1 -timeout 30m $(TESTFLAGS) ./...
	@scripts/tools.sh --report $(TEST_PROGRAMS)

lint: ## Run go vet and golangci-lint
	@CI=true scripts/tools.sh golangci-lint
	go vet ./...
	PATH="$$PATH:$(CURDIR)/.tools/golangci-lint/bin" golangci-lint run

bench: ## Measure against the baselines; BENCH=Acks picks one part
	@CI=true scripts/tools.sh redis-server meilisearch
	go test ./bench -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 60m

chaos: ## Drive real processes through 200 faults and 1,000,000 events
	@CI=true scripts/tools.sh redis-server meilisearch
	go test ./chaos -count=1 -run TestChaos -timeout 60m -v -args -faults 200 -events 1000000 -seed $(SEED)

dist: ## Build the static archive and the .deb into dist/
	packaging/dist.sh
