package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/leasehub/leasehub/azurite/azuritetest"
	"github.com/leasehub/leasehub/internal/store"
	"github.com/leasehub/leasehub/internal/tool/demo"
)

// build compiles the command once, into a folder outside the checkout.
var build func() (path string, err error)

func TestMain(m *testing.M) {
	// A demo that runs inside a test starts this binary as its workers.
	if slices.Equal(os.Args[1:], []string{"demo", "worker"}) {
		overcharge()
		return
	}
	dir, err := os.MkdirTemp("", "leasehub")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	build = sync.OnceValues(func() (string, error) {
		if out, err := exec.CommandContext(context.Background(), "go", "build", "-ldflags=-s", "-o", dir, ".").CombinedOutput(); err != nil {
			return "", fmt.Errorf("go build: %w\n%s", err, out)
		}
		return exec.LookPath(filepath.Join(dir, "leasehub"))
	})
	azuritetest.Main(m)
}

// overcharge is a worker whose price for a kettle is one cent out.
func overcharge() {
	shop := demo.NewShop()
	shop.Prices["kettle"]++
	if err := demo.Work(context.Background(), shop, os.Stdin); err != nil {
		panic(err)
	}
}

// installed returns a command that runs the built binary from an empty folder.
func installed(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	path, err := build()
	check(t, err)
	cmd := exec.CommandContext(t.Context(), path, args...)
	cmd.Dir = t.TempDir()
	return cmd
}

// execute runs a command line in this process.
func execute(t *testing.T, args ...string) (status int, stdout, stderr string) {
	var out, errOut strings.Builder
	status = run(t.Context(), args, &out, &errOut)
	return status, out.String(), errOut.String()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestMistakesGoToStandardErrorWithStatusOne(t *testing.T) {
	for line, want := range map[string]string{
		"dmeo":                     "Did you mean this?\n\tdemo",
		"demo --twice":             `unknown flag: --twice: see "leasehub demo --help"`,
		"demo sideways":            `unknown command "sideways"`,
		"automation lgo a --hub h": `did you mean "log"?`,
		"deadletters requeu --all": `did you mean "requeue"?`,
		"deadletters --all":        "unknown flag: --all",
		"list --limit -1":          `--limit cannot be "-1": see "leasehub list --help"`,
		"start x hello --hub h":    `for a text, write '"TEXT"'`,
		"demo worker":              `run "leasehub demo"`,
	} {
		status, stdout, stderr := execute(t, strings.Fields(line)...)
		if status != 1 || stdout != "" || !strings.HasPrefix(stderr, "leasehub: ") || !strings.Contains(stderr, want) {
			t.Errorf("%s: got status %d, output %q and error %q; want 1, none and %q", line, status, stdout, stderr, want)
		}
	}
}

func TestHelpHidesTheWorkerCommand(t *testing.T) {
	status, stdout, _ := execute(t, "demo", "--help")
	if status != 0 || !strings.Contains(stdout, "--once") || strings.Contains(stdout, "[command]") {
		t.Errorf("got status %d and the help:\n%s", status, stdout)
	}
}

func TestVersionNamesTheReleaseAndItsStoredFormat(t *testing.T) {
	out, err := installed(t, "--version").Output()
	if want := fmt.Sprintf(`^leasehub version (v\d\S+|\(devel\)), stored format %d\n$`, store.Format); err != nil || !regexp.MustCompile(want).Match(out) {
		t.Errorf("got %q, %v; want %s", out, err, want)
	}
}
