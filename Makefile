GOLANGCI_LINT_VERSION := v2.12.2
PLATFORMS ?= $(shell go env GOOS)/$(shell go env GOARCH)

CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/kueue-spark
GOLANGCI_LINT := $(CACHE)/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint

.DEFAULT_GOAL := help
.PHONY: help build tools demo cluster test test-spark test-page test-install soak bench dist lint verify baseline dashboard

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  %-12s %s\n", $$1, $$2}' Makefile

build: ## Build bin/kueue-spark
	go build -o bin/kueue-spark ./cmd/kueue-spark

tools: ## Build the local cluster's programs into the user's cache folder
	@go run ./test/cmd/tools >/dev/null

demo: tools build ## Run the sample jobs through a local cluster, and check what happens; KUEUE=0.17.8 takes that release of Kueue
	@go build -o bin/demo ./test/cmd/demo
	@exec bin/demo -kueue "$(KUEUE)"

cluster: tools build ## Keep a local cluster up; BARE=1 leaves out the operators, nodes and queues, and TEAMS=1 adds a cohort with fair sharing
	@go build -o bin/cluster ./test/cmd/cluster
	@exec bin/cluster $(if $(filter-out 0,$(BARE)),-bare) $(if $(filter-out 0,$(TEAMS)),-teams)

# No unit test runs another program, so Go's cache knows which of them a change can affect.
# Each package of cluster tests needs the machine to itself. A cluster reads RACE, and builds the controller accordingly.
test: ## Run the unit and cluster tests; RACE=1 puts the product under the race detector
	@go run ./test/cmd/tools -prometheus >/dev/null
	$(if $(RACE),test/with-race) go test $$(go list ./... | grep -v /test/)
	go test $$(go list ./test/... | grep -v -e /e2e -e /soak)
	go test -count=1 -p 1 -timeout 45m ./test/e2e ./test/soak

test-spark: tools ## Run real Spark on the local cluster, from SPARK_HOME or installed with micromamba
	settings=$$(test/spark/install.sh "$(CACHE)") && eval "$$settings" && go test -tags spark -count=1 -parallel 5 -timeout 15m ./test/spark

test-page: build ## Try the report's HTML in Chromium, which must be installed; SCREENSHOTS names a folder for pictures
	go test -tags browser -count=1 ./test/page -screenshots "$(abspath $(SCREENSHOTS))"

test-install: tools build ## Check the chart and IMAGE on the cluster in KUBECONFIG, which should be a throwaway one
	go test -tags install -count=1 -timeout 30m -v ./test/install -image "$(IMAGE)" -kill "$(KILL)" -old-chart "$(abspath $(OLD_CHART))" -old-image "$(OLD_IMAGE)"

soak: tools ## Run jobs through random trouble; JOBS, KILLS and SEED shape the run, and GATES=1 has Kueue honour preemption gates
	go test -count=1 -timeout 0 -v ./test/soak -jobs $(or $(JOBS),2000) -kills $(or $(KILLS),50) -seed $(or $(SEED),1) $(if $(filter-out 0,$(GATES)),-gates)

bench: tools build ## Measure against Kueue's own integrations; ROUNDS and PARTS shorten the run
	@go build -o bin/bench ./test/cmd/bench
	$(if $(PARTS),,go test -tags load -count=1 -v -run 'GrowingTo500|Wants2000' ./test/e2e)
	@exec bin/bench -rounds $(or $(ROUNDS),3) -parts "$(PARTS)"

dist: tools ## Put the binaries and the packaged chart in dist; PLATFORMS picks os/arch pairs
	rm -rf dist
	for platform in $(PLATFORMS); do \
	  CGO_ENABLED=0 GOOS=$${platform%/*} GOARCH=$${platform#*/} go build -trimpath -ldflags "-s -w -X main.version=$(VERSION)" \
	    -o dist/kueue-spark-$${platform%/*}-$${platform#*/} ./cmd/kueue-spark || exit; \
	done
	"$$(go run ./test/cmd/tools)/helm" package charts/kueue-spark --destination dist

lint: $(GOLANGCI_LINT) ## Run go vet and golangci-lint
	go vet -tags spark,load,install,browser ./...
	cd test/compat && go vet .
	cd charts/dashboard && go vet .
	$(GOLANGCI_LINT) run
	cd test/compat && $(GOLANGCI_LINT) run
	cd charts/dashboard && $(GOLANGCI_LINT) run

verify: tools ## Check that the modules are tidy, the chart is valid and current, and nothing that was released is broken
	go mod tidy -diff
	cd test/tools && go mod tidy -diff
	cd test/tools/prometheus && go mod tidy -diff
	cd test/tools/kubeflow && go mod tidy -diff
	"$$(go run ./test/cmd/tools)/helm" lint --strict charts/kueue-spark --set 'sources={apache,kubeflow,spark-submit}'
	cd charts/dashboard && go mod tidy -diff && go run . | diff -u ../kueue-spark/files/dashboard.json -
	cd test/compat && go mod tidy -diff && go test . && go run .

dashboard: ## Generate the chart's Grafana dashboard
	cd charts/dashboard && go run . >../kueue-spark/files/dashboard.json

baseline: ## After a release, record its names for verify; FROM is its checkout, if not this one
	cd test/compat && go run . -update -root "$(abspath $(or $(FROM),.))"

$(GOLANGCI_LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
