//go:build unix

package main

import (
	"bufio"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/leasehub/leasehub/internal/testing/hubtest"
)

// signalDemo runs the demo until it prints a cue, and then signals its process
// group, as a terminal would. It fails if anything that the demo started lives on.
func signalDemo(t *testing.T, cue string, signal syscall.Signal, flags ...string) (status int, output string) {
	t.Helper()
	// Every descendant inherits the write end, so the pipe ends when the last exits.
	family, held, err := os.Pipe()
	check(t, err)
	defer family.Close()

	cmd := installed(t, append([]string{"demo"}, flags...)...)
	cmd.SysProcAttr, cmd.ExtraFiles = &syscall.SysProcAttr{Setpgid: true}, []*os.File{held}
	out, err := cmd.StdoutPipe()
	check(t, err)
	cmd.Stderr = cmd.Stdout
	check(t, cmd.Start())
	check(t, held.Close())

	signaled := false
	for lines := bufio.NewScanner(out); lines.Scan(); {
		output += lines.Text() + "\n"
		if !signaled && strings.Contains(lines.Text(), cue) {
			signaled = true
			check(t, syscall.Kill(-cmd.Process.Pid, signal))
		}
	}
	if err := cmd.Wait(); !signaled {
		t.Fatalf("the demo ended (%v) without saying %q:\n%s", err, cue, output)
	}
	check(t, family.SetReadDeadline(time.Now().Add(time.Minute)))
	if _, err := io.Copy(io.Discard, family); err != nil {
		t.Errorf("a process outlived the demo: %v", err)
	}
	return cmd.ProcessState.ExitCode(), output
}

func TestKilledDemoLeavesNoOrphan(t *testing.T) {
	t.Parallel()
	if status, output := signalDemo(t, "Placing", syscall.SIGKILL, "--once"); status != -1 {
		t.Errorf("it was not killed, but exited with %d:\n%s", status, output)
	}
}

func TestCtrlCBeforeTheChecksAreDoneIsAFailure(t *testing.T) {
	t.Parallel()
	status, output := signalDemo(t, "Placing", syscall.SIGINT, "--once")
	if status != 1 || !strings.HasSuffix(output, "leasehub: interrupted before the checks were done\n") {
		t.Errorf("got status %d after:\n%s", status, output)
	}
}

func TestDemoReplacesItsWorkersAndStaysUpUntilCtrlC(t *testing.T) {
	hubtest.Large(t)
	t.Parallel()
	status, output := signalDemo(t, "shared evenly again", syscall.SIGINT)
	if status != 0 || !strings.Contains(output, "All 1,000 results are correct") || !strings.Contains(output, "Stopped") || !strings.Contains(output, "The dashboard is at http://127.0.0.1:") {
		t.Errorf("got status %d after:\n%s", status, output)
	}
}
