package main

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"github.com/kueue-spark/kueue-spark/test/internal/cluster"
)

// ours returns the controller's metrics, of which a stopped one has none.
func (b *bench) ours() cluster.Metrics {
	if !b.c.ControllerRuns() {
		return nil
	}
	metrics, err := b.c.Controller.Scrape(b.ctx)
	b.must(err)
	return metrics
}

func (b *bench) kueue() cluster.Metrics {
	// Kueue's endpoint signs its own certificate.
	via := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	_, address := b.c.Kueue()
	metrics, err := cluster.Scrape(b.ctx, via, "https://"+address+"/metrics", b.c.Config.BearerToken)
	b.must(err)
	return metrics
}

// apiServerCPU returns the milliseconds that it has used.
func (b *bench) apiServerCPU() float64 {
	metrics, err := b.c.Kubectl(b.ctx, "", "get", "--raw", "/metrics")
	b.must(err)
	return 1000 * b.number([]byte(metrics), `(?m)^process_cpu_seconds_total (\S+)`)
}

func cpuMillis(m cluster.Metrics) float64 { return 1000 * m.Sum("process_cpu_seconds_total") }

// number returns what the first group of pattern matches in text.
func (b *bench) number(text []byte, pattern string) float64 {
	match := regexp.MustCompile(pattern).FindSubmatch(text)
	if match == nil {
		b.fail(fmt.Errorf("nothing matches %s", pattern))
		return 0
	}
	n, err := strconv.ParseFloat(string(match[1]), 64)
	b.must(err)
	return n
}

// processMiB returns a line of the kernel's account of the controller's memory.
func (b *bench) processMiB(line string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", b.c.Controller.PID()))
	b.must(err)
	return b.number(status, line+`:\s+(\d+) kB`) / 1024
}

// memory records the controller's resident memory, the part of it that is not pages of the binary, and the most that it has been.
func (b *bench) memory(state string) {
	b.record("rss_mib_"+state, b.processMiB("VmRSS"))
	b.record("anon_mib_"+state, b.processMiB("RssAnon"))
	b.record("peak_mib_"+state, b.processMiB("VmHWM"))
}

// cpuOf returns the milliseconds of CPU that the controller spends on do, and on the writes that trail it.
func (b *bench) cpuOf(do func()) float64 {
	before := cpuMillis(b.ours())
	do()
	b.settle()
	return cpuMillis(b.ours()) - before
}

// restart kills the controller and starts it again. It returns the seconds until a new job of free has
// started, and then waits until each of the given number of jobs has had its first pass.
func (b *bench) restart(free *lane, jobs int) (seconds float64) {
	b.c.Controller.Kill()
	begin := time.Now()
	b.must(b.c.Controller.Start(b.ctx))
	free.time(free.build(free.namespace, fmt.Sprint("first-", begin.Unix())))
	seconds = time.Since(begin).Seconds()
	b.awaitFirstPasses(jobs)
	return seconds
}

func (b *bench) awaitFirstPasses(jobs int) {
	b.await(func() bool {
		b.idle(time.Second)
		return b.ours().Sum("kueue_spark_jobs") > float64(jobs)
	})
	b.idle(5 * time.Second)
}

// heapMiB returns the live heap. It takes two collections to empty a sync.Pool. The
// metrics will not do: their last collection may have counted the profile that was being written.
func (b *bench) heapMiB() float64 {
	b.debug("heap?gc=1")
	return b.number(b.debug("heap?gc=1&debug=1"), `# HeapAlloc = (\d+)`) / (1 << 20)
}

func (b *bench) debug(path string) []byte {
	request, err := http.NewRequestWithContext(b.ctx, http.MethodGet, "http://"+b.pprof+"/debug/pprof/"+path, nil)
	b.must(err)
	response, err := http.DefaultClient.Do(request)
	b.must(err)
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	b.must(err)
	return data
}

// profile saves one of the controller's profiles in .bench.
func (b *bench) profile(name, path string) {
	b.must(os.MkdirAll(".bench", 0o755))
	b.must(os.WriteFile(filepath.Join(".bench", name+".pprof"), b.debug(path), 0o644))
}
