# Pass flags with ARGS: make bench ARGS='-rows wide'
FUZZTIME ?= 1m
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
IMAGE ?= bridle
ENGINE ?= $(if $(shell command -v docker),docker,buildah)

.PHONY: build dist image test-image test test-models lint demo bench soak fuzz rigs

build:
	CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o bin/ ./cmd/bridle

dist:
	CGO_ENABLED=0 GOFLAGS=-trimpath go run ./internal/app/dist -version '$(VERSION)' $(ARGS)

image:
	$(ENGINE) build --build-arg VERSION='$(VERSION)' -t '$(IMAGE)' $(ARGS) .

# Needs root, buildah, runsc and busybox-static. The image listens on all interfaces, hence the private network.
test-image:
	.ci/test -count=1 -tags image -timeout 30m -exec 'unshare --net' $(ARGS) ./internal/testkit/image

# Tests run a built binary and real servers, which Go's test cache cannot see: hence -count=1.
test: rigs
	.ci/test -count=1 $(ARGS) ./...

# Trained models and Python peers. LiteLLM would look for things on the internet, hence the private network.
test-models:
	.ci/rigs conda chat embedding pypi
	go mod download
	.ci/test -count=1 -tags models -timeout 1h -v -exec '$(CURDIR)/.ci/offline' ./internal/testkit/models $(ARGS)

lint: rigs
	.ci/lint

demo:
	go run ./internal/testkit/demo $(ARGS)

bench: rigs
	go run ./internal/testkit/bench $(if $(PEER),-peer '$(PEER)') $(if $(CAGENT),-cagent '$(CAGENT)') $(ARGS)

soak: rigs
	go test ./internal/testkit/soak -count=1 -timeout 2h -v -full $(ARGS)

fuzz:
	@go test -list '^Fuzz' ./... | awk '/^Fuzz/ { names[++n] = $$1 } /^ok/ { while (n) print $$2, names[n--] } /^FAIL/ { print "FAIL" }' | \
	while read -r package name; do \
		test "$$package" != FAIL && go test -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) "$$package" || exit; \
	done

rigs:
	@.ci/rigs
