//go:build prometheus

package integration

import (
	"encoding/json"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

// condition is what makes an alert's query return nothing while all is well.
var condition = regexp.MustCompile(`\s+(unless .*|(>=?|==) [\d.]+)`)

func TestEveryShippedQueryReturnsDataFromTheDemo(t *testing.T) {
	f := newFleet(t, 1, shortLease) // Only for its helpers: the demo has its own Azurite.
	p := f.startPrometheus(f.startDemo()...)
	returnsData := func(query string) {
		f.await("data for "+query, func() bool {
			got, err := ask[struct{ Result []json.RawMessage }](p, "query", url.Values{"query": {query}})
			f.check(err)
			return len(got.Result) > 0
		})
	}
	for _, query := range f.dashboardQueries("demo") {
		if query = strings.TrimSuffix(query, " or vector(0)"); !needsFaults(query) { // That would return data from nothing.
			returnsData(query)
			p.checkQuery(query)
		}
	}
	for _, r := range p.rules() {
		if !needsFaults(r.Query) {
			returnsData(condition.ReplaceAllString(r.Query, ""))
			p.checkQuery(r.Query)
		}
	}
	returnsData(`ALERTS{alertname="LeasehubInstancesBlocked"}`)
}

// needsFaults reports whether a query has series only once storage has failed, which it never does
// in the demo. The troubled fleet has them.
func needsFaults(query string) bool { return strings.Contains(query, `error_type!=""`) }

// startDemo returns where its workers serve their metrics, once it is under its steady load.
func (f *fleet) startDemo() (targets []string) {
	dir := f.TempDir()
	if out, err := exec.CommandContext(f.Context(), "go", "build", "-ldflags=-s", "-o", dir, "../cmd/leasehub").CombinedOutput(); err != nil {
		f.Fatalf("go build: %v\n%s", err, out)
	}
	base := f.freePorts(4)
	output, err := os.Create(filepath.Join(dir, "output"))
	f.check(err)
	cmd := exec.CommandContext(f.Context(), filepath.Join(dir, "leasehub"), "demo", "--listen", "127.0.0.1:0")
	cmd.Env = append(os.Environ(), "OTEL_METRICS_EXPORTER=prometheus", "OTEL_EXPORTER_PROMETHEUS_HOST=127.0.0.1", fmt.Sprint("OTEL_EXPORTER_PROMETHEUS_PORT=", base))
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = output, f.Output(), time.Minute
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) } // So that it ends its workers and its Azurite.
	f.check(cmd.Start())
	f.Cleanup(func() {
		_ = cmd.Wait() // The test's context has interrupted it.
		output.Close()
	})
	// Each stage of the story has the time of one wait.
	for _, cue := range []string{"Killed", "Stopping", "Replacing", "Press Ctrl-C"} {
		f.await("the demo to say "+cue, func() bool {
			said, err := os.ReadFile(output.Name())
			return err == nil && strings.Contains(string(said), cue)
		})
	}
	for port := base + 1; port <= base+3; port++ {
		targets = append(targets, fmt.Sprint("127.0.0.1:", port))
	}
	return targets
}

// freePorts returns the first of n in a row.
func (f *fleet) freePorts(n int) int {
	for {
		base, err := strconv.Atoi(f.freePort())
		f.check(err)
		for port := base; port < base+n && err == nil; port++ {
			var l net.Listener
			if l, err = new(net.ListenConfig).Listen(f.Context(), "tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
				err = l.Close()
			}
		}
		if err == nil {
			return base
		}
	}
}
